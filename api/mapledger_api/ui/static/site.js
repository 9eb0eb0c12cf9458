// What every page does: forms that post to the API, dialogs, and following work that is under way.
import { post } from "./api.js";
import { leave } from "./dom.js";
import { submit, values } from "./fields.js";
import { follow, redraw } from "./live.js";

document.addEventListener("submit", (event) => {
  const { post: address, then } = event.target.dataset;
  if (!address) return;
  submit(event, async () => {
    const answer = await post(address, values(event.target));
    await (!then && event.target.closest("[data-live]") ? redraw() : leave(then?.replace("{id}", answer.id)));
  });
});

document.addEventListener("click", ({ target }) => {
  if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
  if ("closes" in target.dataset) target.closest("dialog").close();
});

follow();
