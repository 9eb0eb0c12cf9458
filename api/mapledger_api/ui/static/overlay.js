// What is drawn over the large map: ties to a row's neighbours, a finger's lasso, and the name under the mouse.
import { get } from "./api.js";
import { newestOnly, one, pause } from "./dom.js";

const ring = ([x, y], radius) => `M${x - radius} ${y}a${radius} ${radius} 0 1 0 0 -0.01z`;
const trace = (part, path) => one(`.overlay .${part}`).setAttribute("d", path);

export const traceLoop = (loop) => trace("loop", loop.length ? `M${loop.join("L")}z` : "");

/** The first pixel is the row's own. */
export function traceTies([own, ...others]) {
  trace("ties", others.map((other) => `M${own}L${other}`).join(""));
  trace("rings", own ? ring(own, 9) + others.map((other) => ring(other, 4)).join("") : "");
}

const newest = newestOnly();

export function hideName() {
  one(".tooltip").hidden = true;
  return newest();
}

/** Names stay on the server, since a million of them would outweigh the map. */
export async function showName(run, row, label, [x, y]) {
  const [signal, tip] = [hideName(), one(".tooltip")];
  await pause(60); // A mouse that only passes over asks for nothing.
  const name = await get(`/runs/${run}/name`, { row }, signal).catch(() => `Row ${row}`);
  if (signal.aborted) return;
  tip.textContent = label ? `${name} · ${label}` : name;
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(x + 10, tip.parentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.max(0, y - tip.offsetHeight - 8)}px`;
}
