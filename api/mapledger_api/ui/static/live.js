// Keeps a page current while its task runs. The server draws the page, and the parts that changed are swapped in.
import { request } from "./api.js";
import { all, one, pause } from "./dom.js";

const CONTROLS = "a, button, input, select";
const drawn = new Map(all("[data-live]").map((part) => [part.id, part.innerHTML]));
let source;
let cost = 0; // Of the last redraw, in milliseconds.

export async function redraw() {
  const began = performance.now();
  const page = new DOMParser().parseFromString(await (await request(location.href)).text(), "text/html");
  for (const fresh of all("[data-live]", page)) {
    if (drawn.get(fresh.id) === fresh.innerHTML) continue;
    drawn.set(fresh.id, fresh.innerHTML);
    for (const node of all("[data-keep]", fresh)) {
      const kept = document.getElementById(node.id);
      if (kept?.dataset.keep === node.dataset.keep) node.replaceWith(kept);
    }
    const part = document.getElementById(fresh.id);
    const focused = all(CONTROLS, part).indexOf(document.activeElement);
    part.replaceChildren(...fresh.childNodes);
    all(CONTROLS, part)[focused]?.focus({ preventScroll: true });
  }
  cost = performance.now() - began;
  document.dispatchEvent(new Event("redrawn"));
  follow();
}

export function follow() {
  source?.close();
  const panel = one("[data-events]");
  if (!panel) return;
  const say = (message) => (one("[role=status]", panel).textContent = message);
  const catchUp = async (wait) => {
    source.close();
    await pause(wait);
    await redraw().catch((error) => {
      say(error.message);
      return catchUp(5000);
    });
  };
  source = new EventSource(panel.dataset.events);
  source.onerror = () => catchUp(1000);
  source.addEventListener("progress", ({ data }) => {
    const { fraction, message, done } = JSON.parse(data).progress;
    one("progress", panel).value = fraction;
    say(message);
    // Waiting keeps the page of a long sweep from taking the server's time from the sweep itself.
    if (done !== Number(panel.dataset.done)) catchUp(Math.min(5000, 200 + 4 * cost));
  });
  for (const end of ["succeeded", "failed", "cancelled"]) {
    source.addEventListener(end, () => {
      one("#announcer").textContent = `The work has ended: ${end}.`;
      catchUp(0);
    });
  }
}
