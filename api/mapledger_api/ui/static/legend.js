// The key to a map's colours.
import { element, written } from "./dom.js";

function patch(background) {
  const node = element("i");
  node.style.background = background;
  return node;
}

function ramp({ low, high, clipped, time }, colors) {
  const digits = written(low, 4) === written(high, 4) ? 7 : 4;
  const name = (value) => (time ? new Date(1000 * value).toISOString().slice(0, 16).replace("T", " ") : written(value, digits));
  const ends = [(clipped[0] ? "≤ " : "") + name(low), (clipped[1] ? "≥ " : "") + name(high)];
  const gradient = patch(`linear-gradient(to right, ${colors.slice(0, -1)})`); // The last is for "no value".
  return element("div", { className: "ramp" }, gradient, ...ends.map((text) => element("span", {}, text)));
}

/** With `choose`, each class is a button that passes it the class's code. */
export function drawLegend(place, { classes, rest = [], scale, colors }, choose) {
  const swatch = ({ label, color, rows }, onclick) =>
    element(
      onclick ? "button" : "span",
      { className: "swatch", onclick },
      patch(color),
      label,
      rows && element("small", {}, rows.toLocaleString("en")),
    );
  place.replaceChildren(
    ...(scale ? [ramp(scale, colors)] : []),
    ...classes.map((item, code) => swatch(item, choose && (() => choose(code)))),
    ...rest.map((item) => swatch(item)),
  );
  if (choose && !place.children.length) place.append(element("span", { className: "muted" }, "All rows have one colour."));
}
