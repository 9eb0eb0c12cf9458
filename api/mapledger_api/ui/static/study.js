// The dataset page's form, which becomes a job.
import { post } from "./api.js";
import { all, leave, one } from "./dom.js";
import { submit, values } from "./fields.js";

const form = one("#study");
const [start, raw] = [one(".start button"), one("#raw")];
const standard = start.textContent;
const listed = (id) => all(`#${id} > .part`).map(values);

function spec() {
  const job = Object.assign({ dataset: form.dataset.dataset }, ...all("[data-part=job]").map(values));
  if (listed("embeddings").length) job.embeddings = listed("embeddings");
  if (listed("preprocess").length || raw.checked) job.preprocess = listed("preprocess");
  const repair = one("#incomplete select");
  if (repair && !listed("preprocess").length) {
    job.preprocess = [{ op: repair.value }, ...(job.preprocess ?? [{ op: "preset", name: "auto" }])];
  }
  return job;
}

form.addEventListener("click", ({ target }) => {
  const { to, add = one("#step").value, remove } = target.dataset;
  if (to) {
    const part = document.getElementById(add).content.firstElementChild.cloneNode(true);
    document.getElementById(to).append(part);
    (one(".field > [name]", part) ?? one("button", part)).focus();
  } else if (remove !== undefined) {
    const part = target.closest(".part");
    one("button", part.parentElement.nextElementSibling).focus();
    part.remove();
  }
  for (const shortcut of all("#incomplete, :has(> #raw)")) shortcut.hidden = listed("preprocess").length > 0;
  start.textContent = listed("embeddings").length ? "Start the adjusted study" : standard;
});

form.addEventListener("submit", (event) =>
  submit(event, async () => leave(`/jobs/${(await post("/v1/jobs", spec())).id}`)),
);
