// The run page's workspace: it holds what is chosen, and tells each part.
import { get } from "./api.js";
import { all, attempt, element, newestOnly, one } from "./dom.js";
import { followFingers, followKeys } from "./gestures.js";
import { drawLegend } from "./legend.js";
import { hideName, showName, traceLoop, traceTies } from "./overlay.js";
import { loadPoints, placesWhere } from "./points.js";
import { Regions } from "./regions.js";
import { drawRow } from "./row.js";
import { Scatter } from "./scatter.js";
import { followSearch } from "./search.js";
import "./small-map.js";

const [workspace, select, curtain, rowPanel] = ["#workspace", "[name=coloring]", ".curtain", "#row"].map((part) => one(part));
const tools = all(".toolbar :is(button, input)"); // They need a map to act on.
const { run } = workspace.dataset;
const [newestColoring, newestChoice] = [newestOnly(), newestOnly()];
const regions = new Regions(one("#selection"), run, () => scatter.points.rows, choose);
let scatter;
let placeOf; // Each row's place in drawing order, or −1.
let chosen = [];
let tied = [];

const placesOf = (rows) => rows.map((row) => placeOf[row]).filter((place) => place >= 0);
const choosePlaces = (places) => choose(places.map((place) => scatter.points.row[place]));
const chooseWhere = (passes) => choosePlaces(placesWhere(scatter.points, passes));

function light(rows, faded) {
  scatter.light(placesOf(rows), faded);
  for (const map of all("small-map")) map.show({ rows: rows.length ? rows : null });
  moved();
}

function moved() {
  traceTies(placesOf(tied).map((place) => scatter.pixel(place)));
}

/** One row is inspected, and more are a region. */
async function choose(rows) {
  const [signal, single] = [newestChoice(), rows.length === 1];
  // The button that was pressed is about to go.
  if (rowPanel.contains(document.activeElement)) scatter.canvas.focus({ preventScroll: true });
  [chosen, tied, rowPanel.hidden] = [rows, single ? rows : [], !single];
  const selected = regions.select(single ? [] : rows);
  one("aside").scrollTop = 0;
  if (!single) return light(selected);
  moved();
  rowPanel.replaceChildren(element("p", { className: "muted" }, "Finding its neighbours…"));
  await attempt(rowPanel, async () => {
    const row = await get(`/v1/runs/${run}/rows/${rows[0]}`, {}, signal);
    drawRow(rowPanel, row, select.value, choose);
    tied = [row, ...row.original].map((each) => each.row);
    light(tied, 0.25);
  });
}

function hover(place) {
  one(".stage").toggleAttribute("data-pointing", place >= 0);
  if (place < 0 || !placeOf) return hideName();
  const { row, code, classes } = scatter.points;
  showName(run, row[place], classes[code[place]]?.label, scatter.pixel(place));
}

function reveal(row) {
  if (placeOf[row] >= 0 && !scatter.inView()(placeOf[row])) scatter.move(scatter.pixel(placeOf[row]), scatter.centre);
  choose([row]);
}

const fetchPoints = (name) => loadPoints(run, { color_by: name }, newestColoring());

function offerPicture(name) {
  const preview = `/v1/runs/${run}/preview.png?${new URLSearchParams({ size: 1200, color_by: name })}`;
  curtain.textContent = "This browser has no WebGL, which the interactive map needs. ";
  curtain.append(element("a", { href: preview }, "See it as a picture."));
  for (const map of all("small-map")) map.show({ colorBy: name });
  workspace.ariaBusy = "false";
}

async function color(name, arriving) {
  if (![...select.options].some((option) => option.value === name)) select.add(new Option(name, name));
  select.value = name;
  for (const input of all("#publish [name=color_by]")) input.value = name;
  if (!scatter) return offerPicture(name);
  workspace.ariaBusy = "true";
  try {
    const points = await (arriving ?? fetchPoints(name));
    await scatter.draw(points);
    placeOf = new Int32Array(points.rows).fill(-1);
    points.row.forEach((row, place) => (placeOf[row] = place));
    drawLegend(one("#legend"), points, (code) => chooseWhere((place) => points.code[place] === code));
    for (const map of all("small-map")) map.show({ colorBy: name });
    curtain.hidden = true;
    for (const tool of tools) tool.disabled = false;
    if (chosen.length || !regions.panel.hidden) choose(chosen);
  } catch (error) {
    if (error.name === "AbortError") return;
    [curtain.textContent, curtain.hidden] = [error.message, false];
  }
  workspace.ariaBusy = "false";
}

function recolor(name) {
  history.replaceState(null, "", `?${new URLSearchParams({ color_by: name })}`);
  color(name);
}

function connect() {
  followKeys(scatter, choosePlaces, regions.clear);
  followFingers(scatter, traceLoop);
  followSearch(one("#search"), run, { chooseRow: reveal, chooseFeature: recolor });
  one("#fit").addEventListener("click", () => scatter.fit());
  one("#select-view").addEventListener("click", () => chooseWhere(scatter.inView()));
  one("#lasso").addEventListener("click", ({ target }) => {
    target.ariaPressed = scatter.lassoing = one(".stage").classList.toggle("lassoing");
  });
}

const first = new URLSearchParams(location.search).get("color_by") ?? select.value;
const arriving = fetchPoints(first); // The server works while WebGL starts.
try {
  scatter = new Scatter(one(".stage canvas"), { select: choosePlaces, hover, move: moved });
} catch {
  arriving.catch(() => {}); // Without WebGL, `color` offers a picture.
}
if (scatter) connect();
select.addEventListener("change", () => recolor(select.value));
color(first, arriving);
