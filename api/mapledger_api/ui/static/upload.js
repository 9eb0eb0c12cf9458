// The home page's upload. A file that is refused is kept, so that it can be read again with other options.
import { request, send, withQuery } from "./api.js";
import { all, attempt, leave, one } from "./dom.js";
import { onFile } from "./drop.js";
import { filled, submit } from "./fields.js";

const form = one("#upload");
const [bar, caption, again] = ["progress", ".drop strong", "details button"].map((part) => one(part, form));
const invitation = caption.textContent;
let file;

function show(share) {
  caption.textContent = `${share < 1 ? "Sending" : "Reading"} ${file.name}…`;
  if (share < 1) bar.value = share;
  else bar.removeAttribute("value");
}

async function upload() {
  if (!file) throw new Error("Choose a file first.");
  const query = [["filename", file.name], ...filled(form).map((input) => [input.name, input.value])];
  const [annotations] = one("#annotations").files;
  let body = file;
  if (annotations) {
    body = new FormData();
    body.append("file", file);
    body.append("annotations", annotations);
  }
  bar.hidden = again.hidden = false;
  show(0);
  try {
    await leave(`/datasets/${(await send(withQuery("/v1/datasets", query), body, show)).id}`);
  } finally {
    bar.hidden = true;
    caption.textContent = invitation;
  }
}

function take(chosen) {
  if (form.ariaBusy === "true") return;
  file = chosen;
  form.requestSubmit();
}

form.addEventListener("submit", (event) => submit(event, upload));
onFile(one(".drop"), take);
for (const button of all("[data-example]")) {
  const name = `${button.dataset.example}.csv`;
  button.addEventListener("click", () =>
    attempt(button.parentElement, async () => take(new File([await (await request(`/examples/${name}`)).blob()], name))),
  );
}
