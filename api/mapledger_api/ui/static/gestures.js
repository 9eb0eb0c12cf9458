// Moving the large map by keyboard and by touch, neither of which its library knows.

const STEP = 40;
const ARROWS = { ArrowLeft: [STEP, 0], ArrowRight: [-STEP, 0], ArrowUp: [0, STEP], ArrowDown: [0, -STEP] };
const ZOOMS = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };

export function followKeys(scatter, select, clear) {
  scatter.canvas.addEventListener("keydown", (event) => {
    const [{ key }, { centre }] = [event, scatter];
    if (event.ctrlKey || event.metaKey || event.altKey || !scatter.points) return;
    if (key in ARROWS) scatter.move(centre, ARROWS[key].map((shift, axis) => centre[axis] + shift));
    else if (key in ZOOMS) scatter.move(centre, centre, ZOOMS[key]);
    else if (key === "0") scatter.fit();
    else if (key === "Enter") select([scatter.nearest(centre)]);
    else if (key === "Escape") clear();
    else return;
    event.preventDefault();
  });
}

/** One finger pans or draws the lasso, which `trace` shows; two zoom. A tap reaches the library as a click. */
export function followFingers(scatter, trace) {
  const fingers = new Map();
  let loop = [];
  const listen = (type, handle) =>
    scatter.canvas.addEventListener(type, (event) => {
      if (event.pointerType === "touch") handle(event.pointerId, [event.offsetX, event.offsetY]);
    });
  const grip = () => {
    const [a, b = a] = fingers.values();
    return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], span: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
  };
  const lift = (id) => {
    fingers.delete(id);
    if (loop.length > 2) scatter.enclose(loop);
    trace((loop = []));
  };
  listen("pointerdown", (id, at) => fingers.set(id, at));
  listen("pointermove", (id, at) => {
    const before = grip();
    fingers.set(id, at);
    if (scatter.lassoing && fingers.size === 1) return trace((loop = [...loop, at]));
    const after = grip();
    scatter.move(before.middle, after.middle, after.span / before.span);
  });
  listen("pointerup", lift);
  listen("pointercancel", lift);
}
