// Building elements. Text only ever enters the page as text nodes and attribute values.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A cell's value. Whole numbers keep every digit, since they may be codes or years. */
export function written(value, digits) {
  if (typeof value !== "number") return String(value ?? "–");
  digits ??= Math.abs(value) < 1 ? 4 : 7; // Few for a score, and all that float32 holds for a measurement.
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits))).replace(/^-/, "−");
}

/** Runs `work` with `place` marked busy, and shows at its end what went wrong. */
export async function attempt(place, work) {
  one(":scope > [role=alert]", place)?.remove();
  place.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return; // A newer attempt has taken over.
    one(":scope > [role=alert]", place)?.remove();
    const notice = element("p", { className: "notice error", role: "alert" }, error.message);
    place.append(notice);
    notice.scrollIntoView({ block: "nearest" });
  }
  place.ariaBusy = "false";
}

/** Each call of the result aborts the signal that the call before it gave. */
export function newestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/** It lasts until the page is shown again, so a form stays busy while the next page loads and cannot be sent twice. */
export function leave(address) {
  if (address) location.assign(address);
  else location.reload();
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
