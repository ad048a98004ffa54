/**
 * The service bar. It asks for news only while it is in sight.
 *
 * `chosenService(side)` says which service is chosen. Whenever that changes, as it does when the
 * service begins to listen, a `service-changed` event on the document has it as its `detail`.
 */
import { call, complaintOf, newId } from "../lib/api.js";
import { all, morph } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";
import { showToast } from "../lib/toast.js";
import { fetched } from "../panels/panels.js";

/**
 * @typedef {object} ChosenService
 * @property {"gone" | "none" | "starting" | "running" | "stopped" | "failed"} state "none" if the worktree has no service.
 * @property {string} name
 * @property {number | null} port
 * @property {string} url Of its preview, or empty if it can have none.
 */

export const styles = ["css/services.css"];

const SOONEST = 300;
const LATEST = 2000;
/** By worktree. @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
export const choices = boundedStorage("service", 100, (key) => typeof key === "string");

/**
 * Undefined until the bar has been drawn, and while its host does not answer.
 * @param {import("../panels/side.js").Side} side
 * @returns {ChosenService | undefined}
 */
export function chosenService({ view }) {
  const { state, name = "", port, url = "" } = all("#service-bar [data-state]", view)[0]?.dataset ?? {};
  return state ? { state: /** @type {ChosenService["state"]} */ (state), name, port: Number(port) || null, url } : undefined;
}

export default class ServiceBar {
  #element;
  #side;
  #inSight = false;
  #asked = 0;
  #timer = 0;
  #told = "";
  #changedAt = 0;
  /** The keys of the services that are being started or stopped. @type {Set<string>} */
  #busy = new Set();

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.#element = element;
    this.#side = side;
    element.addEventListener("click", ({ target, detail: clicks }) => {
      const button = target instanceof Element && target.closest("button");
      // A double click's second half would land on the Stop that has taken Start's place.
      if (button && clicks < 2) void this.#pressed(button);
    });
    for (const news of ["visibilitychange", "dialog-done", "show-preview"]) document.addEventListener(news, () => this.#refresh(), { signal: side.signal });
  }

  shown() {
    this.#inSight = true;
    void this.#refresh();
  }

  hidden() {
    this.#inSight = false;
  }

  close() {
    this.hidden();
  }

  /** @param {HTMLElement} button */
  async #pressed({ dataset: { log, service, start, stop } }) {
    if (log) document.dispatchEvent(new CustomEvent("show-terminal", { detail: { id: log } }));
    if (!service || this.#busy.has(service)) return;
    // Stopping another service is no reason to look away from this one.
    if (!stop || this.#element.querySelector("[aria-current]")?.getAttribute("data-service") === service) choices.set(this.#side.worktree, service);
    const url = start ?? stop;
    if (url) {
      this.#busy.add(service);
      this.#showBusy();
      await call("POST", url, { op_id: newId(), ...(start && { wait: false }) }).catch((error) => showToast(complaintOf(error).message));
    }
    await this.#refresh();
    this.#busy.delete(service);
    this.#showBusy();
  }

  #showBusy() {
    for (const button of all(".service-switch", this.#element)) button.ariaDisabled = this.#busy.has(button.dataset.service ?? "") ? "true" : null;
  }

  async #refresh() {
    clearTimeout(this.#timer);
    if (!this.#inSight || document.hidden) return;
    const [asked, { worktree, signal }] = [++this.#asked, this.#side];
    const drawn = await fetched(`/worktrees/${worktree}/services?${new URLSearchParams({ chosen: choices.get(worktree) ?? "" })}`);
    if (asked !== this.#asked || signal.aborted) return;
    if (drawn) morph(this.#element, [...drawn.children], "innerHTML");
    this.#showBusy();
    const chosen = chosenService(this.#side);
    if (chosen && JSON.stringify(chosen) !== this.#told) {
      [this.#told, this.#changedAt] = [JSON.stringify(chosen), performance.now()];
      document.dispatchEvent(new CustomEvent("service-changed", { detail: chosen }));
    }
    // Most servers listen soon after their start, and some never do.
    const pause = chosen?.state === "starting" ? SOONEST + (performance.now() - this.#changedAt) / 20 : LATEST;
    this.#timer = setTimeout(() => this.#refresh(), Math.min(pause, LATEST));
  }
}
