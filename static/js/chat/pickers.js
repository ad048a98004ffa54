/** Where and how new work is to run. */
import { all, codeSpans, word } from "../lib/dom.js";

/** @param {HTMLSelectElement} picker */
const idOf = ({ name, dataset }) => [name, dataset.ofAgent].filter(Boolean).join(":");

export class Pickers {
  #form;
  /** @type {HTMLSelectElement[]} */
  #all;
  /** Of the repository that was chosen last. */
  #group;

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.#form = form;
    this.#all = all("select", form);
    this.#group = this.#place.parentElement;
    form.addEventListener("input", ({ target }) => target instanceof HTMLSelectElement && this.#follow());
    this.#fit();
  }

  /** @returns {HTMLOptionElement} */
  get #place() {
    return this.#form.place.selectedOptions[0];
  }

  get picks() {
    return Object.fromEntries(this.#all.map((picker) => [idOf(picker), picker.value]));
  }

  /** @returns {import("../core/outbox.js").Work} */
  get work() {
    const shown = this.#all.filter((picker) => picker.value && !picker.hidden);
    const { place = "", ...options } = Object.fromEntries(shown.map(({ name, value }) => [name, value]));
    const { base } = this.#place.dataset;
    /** @type {Record<string, string>} */
    const where = base === undefined ? { worktree: place.split(":")[1] } : { base };
    return { repository: this.#place.parentElement?.dataset.repository ?? "", body: { ...options, ...where }, picks: this.picks };
  }

  /** A worktree that is yet to be made will have the files of the repository's first. */
  get scope() {
    return { worktree: this.#place.dataset.like ?? this.#place.value.split(":")[1], agent: this.#form.agent.value };
  }

  /**
   * @param {Record<string, string>} picks
   * @param {boolean} strictly They belong to a draft.
   */
  restore(picks, strictly) {
    for (const picker of this.#all) {
      const pick = picks[idOf(picker)];
      if (pick === undefined || pick === picker.value) continue;
      if ([...picker.options].some(({ value }) => value === pick)) picker.value = pick;
      // No other may stand in for one that is gone. The form is not sent until the user has chosen.
      else if (picker.required && strictly) picker.prepend(new Option(word("chooseAgain"), "", true, true));
      picker.dispatchEvent(new Event("change"));
    }
    this.#group = this.#place.parentElement;
    this.#fit();
  }

  /** As the server does when it gets the work. */
  remember() {
    const { dataset } = this.#group ?? {};
    if (dataset) dataset.usual = JSON.stringify({ ...this.#usual, model: "", effort: "", ...this.work.body });
  }

  get #usual() {
    return JSON.parse(this.#group?.dataset.usual ?? "{}");
  }

  /** Another repository brings its own usual choices, apart from those that the user has just changed. */
  #follow() {
    const [before, { body }] = [this.#usual, this.work];
    if (this.#group === this.#place.parentElement) return this.#fit();
    this.#group = this.#place.parentElement;
    const [usual, picks] = [this.#usual, this.picks];
    for (const name of ["permission_mode", "when_done"]) if (picks[name] === before[name]) picks[name] = usual[name];
    if (["agent", "model", "effort"].every((name) => !body[name] || body[name] === before[name])) {
      Object.assign(picks, { agent: usual.agent, [`model:${usual.agent}`]: usual.model, [`effort:${usual.agent}`]: usual.effort });
    }
    this.restore(picks, false);
  }

  /** A repository may require the sandbox, and its host may have none. */
  #fitModes() {
    const modes = this.#place.parentElement?.dataset.modes;
    if (!modes) return; // the place is yet to be chosen again
    /** @type {Record<string, [label: string, trouble: string]>} */
    const offered = JSON.parse(modes);
    /** @type {HTMLSelectElement} */
    const picker = this.#form.permission_mode;
    for (const option of picker.options) {
      option.hidden = option.disabled = !offered[option.value];
      option.text = offered[option.value]?.[0] ?? option.text;
    }
    if (!offered[picker.value]) picker.value = "sandbox";
    const note = this.#form.parentElement?.querySelector("#mode-note");
    if (!(note instanceof HTMLElement)) return;
    const leaves = picker.value !== "sandbox" && "sandboxed" in this.#place.dataset;
    const words = offered[picker.value]?.[1] || (leaves && note.dataset.warning) || "";
    note.replaceChildren(...codeSpans(words));
    note.hidden = !words;
  }

  /** Hides what does not apply to the place, the agent or the model. */
  #fit() {
    this.#fitModes();
    this.#form.when_done.hidden = this.#place.dataset.base === undefined;
    /** @type {string[]} */
    let efforts = [];
    for (const picker of this.#all.filter(({ dataset }) => dataset.ofAgent)) {
      if (picker.name === "model") efforts = picker.selectedOptions[0].dataset.efforts?.split(" ").filter(Boolean) ?? [];
      else for (const option of picker.options) option.hidden = option.disabled = Boolean(option.value) && !efforts.includes(option.value);
      if (picker.selectedOptions[0].disabled) picker.value = "";
      picker.hidden = picker.dataset.ofAgent !== this.#form.agent.value || (picker.name === "effort" && !efforts.length);
    }
  }
}
