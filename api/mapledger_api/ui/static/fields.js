// Reading a form as JSON. What is left empty is left out, so that the service's default holds.
import { all, attempt } from "./dom.js";

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function valueOf(input) {
  const { shape = "one", textual } = input.dataset;
  const single = textual === undefined ? parsed : String;
  if (shape === "one") return single(input.value);
  if (input.value.startsWith("[")) return parsed(input.value);
  // 1,000 would be read as a sweep over 1 and 0.
  if (textual === undefined && /\d,0\d/.test(input.value)) throw new Error(`Write ${input.name} without a comma in a number.`);
  const items = input.value.split(",").map((item) => item.trim()).filter(Boolean).map(single);
  return shape === "sweep" && items.length === 1 ? items[0] : items;
}

export const filled = (root) => all(":is(input, select, textarea)[name]", root).filter((input) => input.value.trim());

export const values = (root) => Object.fromEntries(filled(root).map((input) => [input.name, valueOf(input)]));

/** Handles a form's submit event. A second press while the first is under way does nothing. */
export function submit(event, work) {
  event.preventDefault();
  if (event.target.ariaBusy !== "true") attempt(event.target, work);
}
