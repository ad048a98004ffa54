/** The Task panel. It is loaded again whenever the stamp on the task's dock changes. */
import { morph, one } from "../lib/dom.js";
import { fetched } from "./panels.js";
import { unreachable } from "./side.js";

export default class TaskPanel {
  #panel;
  /** Of what is shown or on its way; null if nothing is. @type {string | null} */
  #stamp = null;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    this.#panel = panel;
  }

  async follow() {
    const stamp = document.getElementById("task-dock")?.dataset.stamp ?? "";
    if (stamp === this.#stamp) return;
    this.#stamp = stamp;
    const drawn = await fetched(this.#panel.dataset.url ?? "");
    if (stamp !== this.#stamp) return;
    if (!drawn) this.#stamp = null;
    const body = one("[data-task]", this.#panel);
    morph(body, drawn ? [...drawn.childNodes] : [unreachable()], "innerHTML");
    htmx.process(body);
  }
}
