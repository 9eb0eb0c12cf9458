// <small-map run like>: a thumbnail of a run, turned to fit another. It loads once it is nearly in sight.
import { element, newestOnly } from "./dom.js";
import { painter } from "./painter.js";
import { loadPoints } from "./points.js";

const MOST = 4000;
const MOST_PICKED = 400;
const FADED = "#dde0e3";

function notice(entries) {
  for (const { target, isIntersecting } of entries) {
    target.inSight = isIntersecting;
    target.update();
  }
}

const sight = new IntersectionObserver(notice, { rootMargin: "100%" });

class SmallMap extends HTMLElement {
  #wanted = { colorBy: null, rows: null };
  #stale = true;
  #signal = newestOnly();
  #loaded = {};

  connectedCallback() {
    sight.observe(this);
  }

  disconnectedCallback() {
    sight.unobserve(this);
  }

  /** `rows`, unless null, are picked out, and all others fade. */
  show(changes) {
    if (Object.entries(changes).every(([name, value]) => this.#wanted[name] === value)) return;
    Object.assign(this.#wanted, changes);
    this.#stale = true;
    this.update();
  }

  async update() {
    if (!this.inSight || !this.#stale || this.#wanted.colorBy === null) return;
    this.#stale = false;
    const [{ colorBy, rows }, signal] = [this.#wanted, this.#signal()];
    const load = (query) =>
      loadPoints(this.getAttribute("run"), { like: this.getAttribute("like"), color_by: colorBy, ...query }, signal);
    try {
      if (this.#loaded.colorBy !== colorBy) this.#loaded = { colorBy, points: await load({ most: MOST }) };
      const { points } = this.#loaded;
      // The sample of a large map could miss all of a small selection.
      const stride = rows?.length && points.rows > MOST && Math.ceil(rows.length / MOST_PICKED);
      const extra = stride ? [await load({ rows: rows.filter((_, place) => place % stride === 0) })] : [];
      this.#paint(points, rows && new Set(rows), extra);
      this.dispatchEvent(new CustomEvent("painted", { bubbles: true, detail: points }));
    } catch (error) {
      if (error.name === "AbortError") return;
      delete this.dataset.drawn;
      this.replaceChildren(element("span", { title: error.message }, "It could not be drawn"));
    }
  }

  #paint(points, picked, extra) {
    const canvas = element("canvas");
    this.replaceChildren(canvas);
    this.dataset.drawn = picked ? "selection" : "all";
    const { dot, side } = painter(canvas);
    const radius = Math.min(2.4, Math.max(0.7, (0.12 * side) / Math.sqrt(points.count)));
    if (picked) points.x.forEach((x, place) => dot(x, points.y[place], radius, FADED));
    for (const { x, y, row, code, colors } of [points, ...extra]) {
      row.forEach((number, place) => {
        if (!picked || picked.has(number)) dot(x[place], y[place], picked ? radius + 0.3 : radius, colors[code[place]]);
      });
    }
  }
}

customElements.define("small-map", SmallMap);
