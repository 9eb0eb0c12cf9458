// The job page's sweep. The colouring that the reader chose outlasts each redraw.
import { all, one } from "./dom.js";
import { drawLegend } from "./legend.js";
import "./small-map.js";

let chosen;

function color() {
  const select = one("#coloring select");
  if (!select) return;
  select.value = chosen ?? select.value;
  for (const map of all("small-map")) map.show({ colorBy: select.value });
  for (const card of all("a.card")) card.search = new URLSearchParams(chosen === undefined ? {} : { color_by: chosen });
}

one("#coloring").addEventListener("change", ({ target }) => {
  chosen = target.value;
  color();
});
one("#sweep").addEventListener("painted", ({ detail }) => drawLegend(one("#legend"), detail));
document.addEventListener("redrawn", color);
color();
