// The playground's controls and its tour, which sets them.
import { get } from "./api.js";
import { all, attempt, one, pause } from "./dom.js";
import * as theatre from "./theatre.js";

const [form, compare, steps] = [one("#trial"), one("#compare"), all("#tour li")];
const trial = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
let step = 0;
let loading;

function reflect() {
  const method = form.elements.method.value;
  for (const part of all("[data-method]")) part.hidden = ![method, ""].includes(part.dataset.method);
  for (const output of all("output", form)) output.textContent = form.elements[output.htmlFor.value].value;
  one("#pca").hidden = !compare.checked;
}

/** One request at a time: a slider that is dragged asks again only for where it has got to. */
async function catchUp() {
  for (;;) {
    const asked = trial();
    const film = await get("/playground/film", asked);
    if (film.waiting) {
      one("#iteration").value = `${film.waiting}…`;
      await pause(200);
      continue;
    }
    one("#map strong").textContent = asked.get("method") === "umap" ? "UMAP" : "t-SNE";
    one("#lesson").textContent = `${film.labels.length} points in ${film.features} dimensions. ${film.lesson}`;
    theatre.load(film);
    if (String(asked) === String(trial())) return;
  }
}

function load() {
  reflect();
  loading ??= attempt(one("#playground"), catchUp).finally(() => (loading = null));
  return loading;
}

async function visit(place) {
  step = place;
  steps.forEach((item, number) => (item.hidden = number !== step));
  one("#tour small").textContent = `${step + 1} of ${steps.length}`;
  for (const button of all("#tour button")) button.disabled = !steps[step + Number(button.dataset.by)];
  const [{ trial: settings, until, alone }, before] = [steps[step].dataset, String(trial())];
  form.reset();
  for (const [name, value] of new URLSearchParams(settings)) form.elements[name].value = value;
  compare.checked = alone === undefined;
  await load();
  if (step !== place) return;
  if (String(trial()) !== before) theatre.rewind();
  theatre.play(until);
}

form.addEventListener("input", async ({ target }) => {
  if (target === compare) return reflect();
  await load();
  if (theatre.atStart()) theatre.play(); // At the start, every setting looks alike.
});
one("#start-over").addEventListener("click", () => visit(0));
for (const button of all("#tour button")) button.addEventListener("click", () => visit(step + Number(button.dataset.by)));

await visit(0);
// UMAP takes seconds to load, so it is started before it is wanted. If that fails, so will its first use, visibly.
get("/playground/film", { method: "umap" }).catch(() => {});
