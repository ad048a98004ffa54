/** The text field. It mirrors one draft, and no push from the server ever touches it. */
import { one, word } from "./dom.js";
import { drafts, outbox } from "./state.js";

const TOUCH = matchMedia("(pointer: coarse)");
const IME_KEY = 229; // Safari ends the composition before the Enter that confirmed it arrives

export class Composer {
  #error;

  /**
   * @param {HTMLElement} view
   * @param {string} key
   * @param {{send: () => unknown, typed?: () => void}} handlers
   */
  constructor(view, key, { send, typed }) {
    this.key = key;
    /** @type {HTMLFormElement} */
    this.form = one("#composer", view);
    /** @type {HTMLTextAreaElement} */
    this.field = one("textarea", this.form);
    this.#error = one("#composer-error", view);

    this.field.addEventListener("input", () => {
      drafts.type(key, this.field.value);
      typed?.();
    });
    this.field.addEventListener("keydown", (event) => {
      const composing = event.isComposing || event.keyCode === IME_KEY;
      if (event.key !== "Enter" || event.shiftKey || composing || event.defaultPrevented) return;
      if (TOUCH.matches && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      send();
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      send();
      this.focus();
    });
    // The user may have begun to type before the scripts had loaded.
    if (this.field.value) drafts.type(key, drafts.text(key) + this.field.value);
    this.refresh();
  }

  focus() {
    if (!TOUCH.matches) this.field.focus();
  }

  refresh() {
    const text = drafts.text(this.key);
    if (this.field.value !== text) this.field.value = text;
    this.field.style.height = "auto";
    this.field.style.height = `${this.field.scrollHeight}px`;
    const complaint = outbox.complaint(this.key);
    this.#error.hidden = !complaint;
    this.#error.textContent = complaint && (complaint.message ?? word(complaint.code));
  }
}
