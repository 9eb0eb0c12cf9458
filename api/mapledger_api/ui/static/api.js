// Calls to the service. A refusal becomes an Error whose message is fit to show.

const UNREACHABLE = "The service did not answer. Check that it is running, and try again.";

function refusal(status, text) {
  try {
    return new Error(JSON.parse(text).detail);
  } catch {
    return new Error(`The service answered with status ${status}. Try again.`); // A proxy's page, not a problem.
  }
}

export async function request(address, options = {}) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

export const get = async (path, query = {}, signal) => (await request(withQuery(path, query), { signal })).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  return response.status === 204 ? {} : response.json();
}

/** `fetch` cannot tell how much of a body has been sent. */
export function send(address, body, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", address);
    call.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    call.onerror = () => reject(new Error(UNREACHABLE));
    call.onload = () =>
      call.status < 300 ? resolve(JSON.parse(call.response)) : reject(refusal(call.status, call.response));
    call.send(body);
  });
}
