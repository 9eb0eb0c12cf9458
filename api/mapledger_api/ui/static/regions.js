// The panel for selected rows, which become a claim.
import { post } from "./api.js";
import { counted, leave, one } from "./dom.js";
import { submit, values } from "./fields.js";

export class Regions {
  #kept = [];
  #current = [];

  /** `total` gives the number of rows in the dataset. */
  constructor(panel, run, total, choose) {
    this.panel = panel;
    this.clear = () => {
      this.#kept = [];
      choose([]);
    };
    one("[data-clear]", panel).addEventListener("click", this.clear);
    one("#another", panel)?.addEventListener("click", () => {
      this.#kept = this.#regions;
      choose([]);
    });
    // The panel opens under the mouse, and the second half of a double click on the key must not record a claim.
    panel.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
    one("form", panel)?.addEventListener("submit", (event) =>
      submit(event, async () => {
        const claim = await post("/v1/claims", { run, labels: this.#labels(total()), ...values(event.target) });
        await leave(`/claims/${claim.id}`);
      }),
    );
  }

  /** Returns the rows of all regions. A row stays in the first that took it. */
  select(rows) {
    const taken = new Set(this.#kept.flat());
    this.#current = rows.filter((row) => !taken.has(row));
    const sizes = this.#regions.map((region) => region.length.toLocaleString("en"));
    const everything = this.#regions.flat();
    this.panel.hidden = !sizes.length;
    one("h2", this.panel).textContent = `${sizes.length > 1 ? `${sizes.join(" + ")} rows` : counted(everything.length, "row")} selected`;
    const hint = one("small", this.panel);
    if (hint) {
      const test =
        sizes.length > 1
          ? "The test sets the regions against each other, in the original space. Rows between them join the nearest."
          : "The test sets them against the rest, in the original space.";
      hint.textContent = this.#current.length ? test : "Now select the next region.";
    }
    return everything;
  }

  get #regions() {
    return [...this.#kept, this.#current].filter((region) => region.length);
  }

  #labels(total) {
    const several = this.#regions.length > 1;
    const labels = Array(total).fill(several ? null : "the rest");
    this.#regions.forEach((region, place) => {
      const name = several ? `region ${place + 1}` : "selected";
      for (const row of region) labels[row] = name;
    });
    return labels;
  }
}
