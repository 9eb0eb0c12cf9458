// Finding a row or a feature by name. Enter takes the best match, and Tab reaches the others.
import { get } from "./api.js";
import { element, newestOnly, one, pause } from "./dom.js";

export function followSearch(form, run, { chooseRow, chooseFeature }) {
  const [input, list, newest] = [one("input", form), one("ul", form), newestOnly()];
  const note = (text) => element("li", { className: "muted", role: "status" }, text);

  function close() {
    newest();
    list.hidden = true;
  }

  function match(name, kind, choose) {
    const onclick = () => {
      input.focus();
      close();
      choose();
    };
    return element("li", {}, element("button", { type: "button", onclick }, name, element("small", {}, kind)));
  }

  /** Resolves to whether its answer is the one shown. */
  async function search(wait) {
    const [signal, text] = [newest(), input.value.trim()];
    if (!text) return close();
    await pause(wait);
    try {
      const { rows, features } = await get(`/runs/${run}/matches`, { text }, signal);
      const items = [
        ...rows.map(({ row, id }) => [id, "row", () => chooseRow(row)]),
        ...features.map((name) => [name, "feature", () => chooseFeature(name)]),
      ].sort(([a], [b]) => a.length - b.length);
      list.replaceChildren(...(items.length ? items.map((item) => match(...item)) : [note("Nothing has that name.")]));
    } catch (error) {
      if (signal.aborted) return false;
      list.replaceChildren(note(error.message));
    }
    list.hidden = false;
    return true;
  }

  input.addEventListener("input", () => search(120));
  form.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  document.addEventListener("click", ({ target }) => form.contains(target) || close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (await search(0)) one("button", list)?.click();
  });
}
