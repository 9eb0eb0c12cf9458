// Showing the playground's film: its two maps, its timeline, and playing it.
import { one } from "./dom.js";
import { drawLegend } from "./legend.js";
import { painter } from "./painter.js";

const STILL_MILLISECONDS = 40;
const [time, button, canvases] = [one("#time"), one("#play"), [one("#pca canvas"), one("#map canvas")]];
const percent = (share) => `${Math.round(100 * share)}%`;
const position = ({ points }, row) => [points[2 * row] / 1040, points[2 * row + 1] / 1040];

let film;
let timer;
let pointed = -1;
const pixels = new Map();

function paint(canvas, still) {
  const { dot, line, at, side } = painter(canvas);
  const radius = Math.max(1.8, Math.min(4.2, (0.15 * side) / Math.sqrt(film.labels.length)));
  const near = pointed < 0 ? null : [pointed, ...film.neighbors[pointed]];
  film.labels.forEach((label, row) => dot(...position(still, row), radius, film.colors[label] + (near ? "40" : "dd")));
  for (const row of near ?? []) {
    line(position(still, pointed), position(still, row), "#1c232988");
    dot(...position(still, row), radius + (row === pointed ? 2 : 0), film.colors[film.labels[row]]);
  }
  pixels.set(canvas, film.labels.map((_, row) => at(...position(still, row))));
  one("span", canvas.parentElement).textContent = `${percent(still.kept)} of neighbours kept`;
}

export function draw() {
  if (!film) return;
  const still = film.stills[time.value];
  paint(canvases[0], film.pca);
  paint(canvases[1], still);
  const phase = still.exaggerated ? ", in early exaggeration" : "";
  time.ariaValueText = `Iteration ${still.iteration} of ${film.stills.at(-1).iteration}${phase}`;
  one("#iteration").value = `${time.ariaValueText}. The map is ${Number(still.width.toPrecision(2))} units wide.`;
}

const lastExaggerated = () => Math.max(0, film.stills.findLastIndex((still) => still.exaggerated));

/** Another film keeps its place, so that two settings can be compared. */
export function load(next) {
  const share = time.value / time.max || 0;
  [film, pointed, time.max] = [next, -1, next.stills.length - 1];
  time.value = Math.round(share * time.max);
  const [across, up] = [(place) => (1000 * place) / time.max, (still) => 98 - 96 * still.kept];
  one("#kept").setAttribute("d", `M${film.stills.map((still, place) => [across(place), up(still)]).join("L")}`);
  one("#pca-kept").setAttribute("d", `M0 ${up(film.pca)}H1000`);
  one(".timeline .band").setAttribute("width", across(lastExaggerated()));
  drawLegend(one("#legend"), { classes: Object.entries(film.colors).map(([label, color]) => ({ label, color })) });
  draw();
}

function stop() {
  clearInterval(timer);
  [timer, button.textContent] = [null, "Play"];
}

function seek(place) {
  time.value = place;
  draw();
}

export const atStart = () => time.valueAsNumber === 0;

export function rewind() {
  stop();
  seek(0);
}

/** `until` is `start`, `exaggeration` or `end`. */
export function play(until = "end") {
  if (!film) return;
  stop();
  const goal = () => ({ start: 0, exaggeration: lastExaggerated(), end: Number(time.max) })[until];
  if (!goal() || matchMedia("(prefers-reduced-motion)").matches) return seek(goal());
  if (time.valueAsNumber >= goal()) seek(0);
  button.textContent = "Pause";
  timer = setInterval(() => {
    seek(time.valueAsNumber + 1);
    if (time.valueAsNumber >= goal()) stop();
  }, STILL_MILLISECONDS);
}

function point(row) {
  if (row === pointed) return;
  pointed = row;
  draw();
}

button.addEventListener("click", () => (timer ? stop() : play()));
one("#step").addEventListener("click", () => {
  stop();
  seek(time.valueAsNumber + 1);
});
time.addEventListener("input", () => {
  stop();
  draw();
});
for (const canvas of canvases) {
  new ResizeObserver(draw).observe(canvas);
  canvas.addEventListener("mouseleave", () => point(-1));
  canvas.addEventListener("blur", () => point(-1));
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const away = (pixels.get(canvas) ?? []).map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
    point(away.indexOf(Math.min(16, ...away)));
  });
  canvas.addEventListener("keydown", ({ key }) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (step && film) point((pointed + step + film.labels.length) % film.labels.length);
  });
}
