/** The Task panel. It is loaded again whenever the stamp on the task's dock changes. */
import { morph, one } from "../lib/dom.js";
import { choose, fetched, reveal, unreachable, wasLeftOpen } from "./panels.js";

export class TaskPanel {
  #panel;
  /** Of what is shown or on its way; null if nothing is. @type {string | null} */
  #stamp = null;

  /** @param {HTMLElement} view */
  constructor(view) {
    const panel = (this.#panel = one("#task", view));
    view.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element && target.closest("[data-task-panel]"))) return;
      choose(panel, Boolean(panel.hidden));
      void this.follow();
    });
    if (wasLeftOpen(panel)) reveal(panel);
    void this.follow();
  }

  async follow() {
    const stamp = document.getElementById("task-dock")?.dataset.stamp ?? "";
    if (this.#panel.hidden || stamp === this.#stamp) return;
    this.#stamp = stamp;
    const drawn = await fetched(this.#panel.dataset.url ?? "");
    if (stamp !== this.#stamp) return;
    if (!drawn) this.#stamp = null;
    const body = one("[data-task]", this.#panel);
    morph(body, drawn ? [...drawn.childNodes] : [unreachable()], "innerHTML");
    htmx.process(body);
  }
}
