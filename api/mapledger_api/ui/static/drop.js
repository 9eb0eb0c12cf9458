// A file that is chosen, pasted, or dropped anywhere on the page.
import { one } from "./dom.js";

export function onFile(zone, take) {
  const input = one("input", zone);
  const offer = (event, { files }) => {
    zone.classList.remove("over");
    if (!files.length || (event.target.type === "file" && event.target !== input)) return;
    event.preventDefault();
    take(files[0]);
    input.value = ""; // Or choosing the same file again would change nothing.
  };
  input.addEventListener("change", (event) => offer(event, input));
  document.addEventListener("drop", (event) => offer(event, event.dataTransfer));
  document.addEventListener("paste", (event) => {
    // Cells copied from a spreadsheet come with a picture of themselves.
    if (!event.target.matches("input:not([type=file])")) offer(event, event.clipboardData);
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
}
