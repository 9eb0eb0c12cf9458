// The large map: regl-scatterplot draws it and follows the mouse. A point is known here by its place in drawing order.
import createScatterplot, { createRenderer } from "./vendor/regl-scatterplot-1.16.0.js";

/** The library's own is multisampled and as large as the window, which doubles a frame's cost without a GPU. */
function leanRenderer() {
  const canvas = document.createElement("canvas");
  canvas.getContext("webgl", { antialias: false, depth: false, preserveDrawingBuffer: true });
  return createRenderer({ canvas });
}

export class Scatter {
  #plot;
  #drawing = Promise.resolve();

  /** `on` holds the handlers `select(places)`, `hover(place)` and `move()`. */
  constructor(canvas, on) {
    this.canvas = canvas;
    const renderer = leanRenderer();
    this.#plot = createScatterplot({
      canvas,
      renderer,
      backgroundColor: "#ffffff",
      lassoColor: "#1c2329",
      colorBy: "valueZ",
      opacity: 1,
      pointOutlineWidth: 0,
      pointSizeSelected: 1,
      actionKeyMap: { lasso: "shift", merge: "cmd", remove: "alt" },
      deselectOnDblClick: false,
      deselectOnEscape: false,
      spatialIndexUseWorker: false, // Its worker comes from a blob, which the page's policy forbids.
    });
    this.#plot.subscribe("select", ({ points }) => on.select(points));
    this.#plot.subscribe("deselect", () => on.select([]));
    this.#plot.subscribe("pointOver", on.hover);
    this.#plot.subscribe("pointOut", () => on.hover(-1));
    this.#plot.subscribe("drawing", on.move);
    new ResizeObserver(() => {
      renderer.resize(canvas.clientWidth, canvas.clientHeight);
      renderer.refresh();
      this.#plot.redraw();
    }).observe(canvas);
    this.fit();
  }

  /** The library refuses to draw while it is drawing, so calls take turns. */
  draw(points) {
    this.#drawing = this.#drawing.then(() => {
      const { x, y, code, colors, count } = (this.points = points);
      // One colour would turn `colorBy` off for good.
      const palette = [...colors, "#000000"];
      const pointSize = Math.min(9, Math.max(1.5, (0.3 * this.#side) / Math.sqrt(count)));
      this.#plot.deselect({ preventEvent: true });
      this.#plot.set({ pointColor: palette, pointColorActive: palette, pointColorHover: palette, pointSize });
      return this.#plot.draw({ x, y, z: code }, { zDataType: "categorical" });
    });
    return this.#drawing;
  }

  /** Fades all other points. With none, none fades. */
  light(places, faded = 0.12) {
    this.#plot.set({ opacityInactiveScale: faded });
    this.#plot.select([...places], { preventEvent: true });
  }

  set lassoing(on) {
    this.#plot.set({ mouseMode: on ? "lasso" : "panZoom" });
  }

  get lassoing() {
    return this.#plot.get("mouseMode") === "lasso";
  }

  /** Selects what lies inside a loop of pixel positions. */
  enclose(loop) {
    this.#plot.lassoSelect(loop.map(([x, y]) => this.#fromPixel(x, y)), { isGl: true });
  }

  pixel(place) {
    const [[zoom, left, up], half] = [this.#view, this.canvas.clientHeight / 2];
    const [x, y] = [this.points.x[place], this.points.y[place]];
    return [this.canvas.clientWidth / 2 + (zoom * x + left) * half, half - (zoom * y + up) * half];
  }

  /** The test of whether a point is in view. */
  inView() {
    const [left, top] = this.#fromPixel(0, 0);
    const [right, bottom] = this.#fromPixel(this.canvas.clientWidth, this.canvas.clientHeight);
    const { x, y } = this.points;
    return (place) => x[place] >= left && x[place] <= right && y[place] >= bottom && y[place] <= top;
  }

  nearest(pixel) {
    const [[cx, cy], { x, y }] = [this.#fromPixel(...pixel), this.points];
    const away = (place) => (x[place] - cx) ** 2 + (y[place] - cy) ** 2;
    return x.reduce((best, _, place) => (away(place) < away(best) ? place : best), 0);
  }

  get centre() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  /** Brings what is at the pixel `from` to the pixel `to`, magnified by `factor`. */
  move(from, to, factor = 1) {
    const [[x, y], zoom, [middle, half]] = [this.#fromPixel(...from), this.#view[0] * factor, this.centre];
    this.#view = [zoom, (to[0] - middle) / half - zoom * x, (half - to[1]) / half - zoom * y];
  }

  fit() {
    this.#view = [this.#side / this.canvas.clientHeight, 0, 0];
  }

  get #side() {
    return Math.min(this.canvas.clientWidth, this.canvas.clientHeight);
  }

  get #view() {
    const matrix = this.#plot.get("cameraView");
    return [matrix[0], matrix[12], matrix[13]];
  }

  set #view([zoom, left, up]) {
    this.#plot.view(Float32Array.of(zoom, 0, 0, 0, 0, zoom, 0, 0, 0, 0, 1, 0, left, up, 0, 1));
  }

  #fromPixel(x, y) {
    const [[zoom, left, up], [middle, half]] = [this.#view, this.centre];
    return [((x - middle) / half - left) / zoom, ((half - y) / half - up) / zoom];
  }
}
