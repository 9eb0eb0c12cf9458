// The audit page: finding an image's figure, and checking the ledger.
import { post, send } from "./api.js";
import { attempt, element, newestOnly, one } from "./dom.js";
import { onFile } from "./drop.js";

const KINDS = {
  exact: "This is the very file that was published.",
  metadata: "This is a copy: its embedded id and its picture both agree with the figure.",
  visual: "This looks like the figure. It was matched by its picture alone, so compare the two.",
};

const link = (id, text) => element("a", { href: `/figures/${id}` }, text);
const notice = (kind, ...text) => element("p", { className: `notice ${kind}`, role: "status" }, ...text);

function card({ id, title, match, retraction }) {
  const twins = match.also.flatMap((other) => [" ", link(other, other)]);
  const words = element(
    "div",
    {},
    element("h2", {}, link(id, title)),
    element("p", {}, KINDS[match.kind]),
    retraction && notice("error", `It was retracted: ${retraction.reason}`),
    twins.length > 0 && element("p", {}, "These figures show the same picture:", ...twins),
  );
  const picture = element("img", { src: `/v1/figures/${id}/image.png`, alt: "" });
  return element("div", { className: "panel match" }, picture, words);
}

const newest = newestOnly();

onFile(one(".drop"), (file) =>
  attempt(one("#lookup"), async () => {
    const [found, signal] = [one("#found"), newest()];
    found.replaceChildren(notice("", "Looking…"));
    const figure = await send("/v1/figures/lookup", file).finally(() => {
      signal.throwIfAborted(); // Another file has been dropped since.
      found.replaceChildren();
    });
    found.replaceChildren(card(figure));
  }),
);

one("#verify").addEventListener("click", () => {
  const place = one("#verification");
  if (place.ariaBusy === "true") return;
  attempt(place, async () => {
    place.replaceChildren(notice("", "Checking every entry and file…"));
    const { ok, checked, faults } = await post("/v1/ledger/verification").finally(() => place.replaceChildren());
    const counts = Object.entries(checked).map(([name, count]) => `${name} ${count.toLocaleString("en")}`);
    place.append(
      notice(ok ? "good" : "error", `The ledger is ${ok ? "" : "not "}intact. Checked: ${counts.join(", ")}.`),
      ...faults.map((fault) => notice("error", `${fault.subject}: ${fault.message}`)),
    );
  });
});
