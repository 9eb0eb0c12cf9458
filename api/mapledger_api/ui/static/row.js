// The panel for one row: its neighbours in the data, its annotations, its fidelity and its features.
import { element, written } from "./dom.js";

const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, written(value)));
const facts = (cells) => element("dl", { className: "facts" }, ...Object.entries(cells).map(fact));
const folded = (title, cells) => element("details", {}, element("summary", {}, title), facts(cells));
const link = (text, onclick) => element("button", { className: "link", onclick }, text);

/** `choose` takes a list of rows. */
export function drawRow(place, row, colorBy, choose) {
  const neighbor = (other) => {
    const notes = [other.annotations[colorBy], other.shared ? "kept" : "lost"].filter((note) => note != null);
    return element("li", {}, link(other.id, () => choose([other.row])), element("small", {}, notes.map((note) => written(note)).join(" · ")));
  };
  const kept = row.original.filter((other) => other.shared).length;
  const summary = `${kept} of its ${row.original.length} true neighbours are its nearest on the map too.`;
  place.replaceChildren(
    element("div", { className: "heading" }, element("h2", {}, `Row ${row.id}`), link("Clear", () => choose([]))),
    element("p", {}, row.coordinates ? summary : "Preprocessing dropped this row, so it is not on the map."),
    facts(row.annotations),
    element("h3", {}, row.coordinates && "Nearest in the data"),
    element("ol", { className: "neighbors" }, ...row.original.map(neighbor)),
    folded("Its fidelity", row.fidelity),
    folded(Object.keys(row.features).length < 100 ? "Its features" : "Its 100 largest features", row.features),
  );
}
