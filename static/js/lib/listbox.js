/** A list of options that the server draws for what is typed in a field, worked from that field. */
import { all, parse } from "./dom.js";

/** @param {string} url @param {AbortSignal} [signal] */
function optionsAt(url, signal) {
  return fetch(url, { signal, headers: { "HX-Request": "true" } })
    .then(async (response) => (response.ok ? [...parse(await response.text()).children] : null))
    .catch(() => null);
}

export class Listbox {
  #field;
  #list;
  #pick;
  /** @type {AbortController | null} */
  #request = null;
  /** @type {Promise<void> | null} */
  #loading = null;
  #moved = false;

  /**
   * @param {HTMLElement} field
   * @param {HTMLElement} list
   * @param {(option: HTMLElement) => void} pick
   */
  constructor(field, list, pick) {
    this.#field = field;
    this.#list = list;
    this.#pick = pick;
    list.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
    list.addEventListener("click", ({ target }) => {
      const option = target instanceof Element && target.closest("li");
      if (option) pick(option);
    });
  }

  get selected() {
    return this.#list.hidden ? undefined : all("[aria-selected=true]", this.#list)[0];
  }

  /** An answer for older typing never replaces one for newer. @param {string} url */
  load(url) {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    this.#loading = optionsAt(url, signal).then((options) => {
      if (signal.aborted) return;
      [this.#loading, this.#moved] = [null, false];
      this.#list.replaceChildren(...(options ?? []));
      this.#list.hidden = !this.#list.children.length;
      this.#select(0);
    });
    return this.#loading;
  }

  /** Puts what an option stands for in its place. @param {HTMLElement} option @param {string} url */
  async expand(option, url) {
    const options = await optionsAt(url);
    if (!options || !option.isConnected) return;
    const index = [...this.#list.children].indexOf(option);
    // One may have moved up a page since, and be listed already.
    option.replaceWith(...options.filter(({ id }) => id === option.id || !document.getElementById(id)));
    this.#moved = true;
    this.#select(index);
  }

  /** For options that come later. @param {HTMLElement[]} options @param {string} [before] A selector. */
  add(options, before = "[aria-disabled]") {
    const chosen = this.#moved && this.selected;
    if (options.some((option) => !option.ariaDisabled)) this.#list.querySelector("[aria-disabled]")?.remove();
    const next = this.#list.querySelector(before);
    for (const option of options) this.#list.insertBefore(option, next);
    this.#select(chosen ? [...this.#list.children].indexOf(chosen) : 0);
  }

  close() {
    this.#request?.abort();
    this.#loading = null;
    this.#list.hidden = true;
    this.#field.removeAttribute("aria-activedescendant");
  }

  /** Pick for what is typed now, even if the list still shows what was typed before. */
  async pickSelected() {
    while (this.#loading) await this.#loading;
    if (this.selected) this.#pick(this.selected);
  }

  /** @param {KeyboardEvent} event @returns {boolean} whether it was an arrow for this list */
  moveFor(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !this.selected) return false;
    event.preventDefault();
    this.#moved = true;
    this.#select([...this.#list.children].indexOf(this.selected) + step);
    return true;
  }

  /** @param {number} index */
  #select(index) {
    const options = all("li:not([aria-disabled])", this.#list);
    const chosen = options.at(index % options.length);
    for (const option of options) option.ariaSelected = String(option === chosen);
    if (!chosen) return this.#field.removeAttribute("aria-activedescendant");
    this.#field.setAttribute("aria-activedescendant", chosen.id);
    chosen.scrollIntoView({ block: "nearest" });
  }
}
