/** Help in the composer: `/` for commands, `@` for files, and Up for earlier prompts. */
import { call } from "../lib/api.js";
import { isCommand } from "../core/drafts.js";
import { one } from "../lib/dom.js";
import { Listbox } from "../lib/listbox.js";

/** @typedef {{worktree?: string, agent?: string, chat?: string}} Scope */

/** A name with spaces goes in quotes. */
const MENTION = /(?:^|\s)(@"[^"\n]*"?|@\S*)$/;

export class Completions {
  #field;
  #scope;
  #listbox;
  /** @type {string[]} */
  #earlier = [];
  #recalled = -1;

  /**
   * @param {HTMLTextAreaElement} field
   * @param {() => Scope} scope
   */
  constructor(field, scope) {
    this.#field = field;
    this.#scope = scope;
    this.#listbox = new Listbox(field, one(".completions", field.form ?? undefined), (option) => {
      const word = this.#word();
      if (word) this.#replace(word.start, field.selectionStart, `${option.dataset.value} `);
    });
    field.addEventListener("input", ({ isTrusted }) => (isTrusted ? this.#suggest() : this.close()));
    field.addEventListener("blur", () => this.close());
    field.addEventListener("click", () => this.close());
  }

  close() {
    this.#listbox.close();
  }

  /** @param {KeyboardEvent} event @returns {boolean} whether the key was ours */
  takes(event) {
    if (event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return false;
    if (this.#listbox.moveFor(event)) return true;
    const { selected } = this.#listbox;
    if (!selected) return this.#recalls(event);
    // Enter on a word that is already complete sends it.
    const complete = selected.dataset.value === this.#word()?.text;
    if (event.key === "Tab" || (event.key === "Enter" && !complete)) {
      event.preventDefault();
      void this.#listbox.pickSelected();
      return true;
    }
    if (["Escape", "Enter", "ArrowLeft", "ArrowRight"].includes(event.key)) this.close();
    return false;
  }

  /** The command or mention that ends at the caret. */
  #word() {
    const caret = this.#field.selectionStart;
    const before = this.#field.value.slice(Math.max(0, caret - 300), caret);
    const text = (caret === before.length && /^\/\S*$/.exec(before)?.[0]) || MENTION.exec(before)?.[1];
    return text ? { text, start: caret - text.length } : null;
  }

  #suggest() {
    const word = this.#word();
    const { worktree, chat, agent = "" } = this.#scope();
    if (!word || !worktree || (chat && isCommand(this.#field.value))) return this.close();
    const list = word.text.startsWith("/") ? "commands" : "files";
    const query = new URLSearchParams({ q: word.text.slice(1).replace(/^"|"$/g, ""), agent });
    void this.#listbox.load(`/suggestions/worktrees/${worktree}/${list}?${query}`);
  }

  /** Only in an empty field, or from a recalled prompt that is unedited. @param {KeyboardEvent} event */
  #recalls(event) {
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    const { value, selectionStart } = this.#field;
    if (!value) this.#recalled = -1;
    if (!step || value !== (this.#earlier[this.#recalled] ?? "")) return false;
    const linesThatWay = step > 0 ? value.slice(0, selectionStart) : value.slice(selectionStart);
    if (linesThatWay.includes("\n")) return false;
    event.preventDefault();
    void this.#recall(step);
    return true;
  }

  /** @param {number} step */
  async #recall(step) {
    const { chat } = this.#scope();
    const before = this.#field.value;
    if (this.#recalled < 0 && step > 0 && chat) {
      const answer = await call("GET", `/suggestions/chats/${chat}/prompts`).catch(() => null);
      if (this.#field.value !== before) return;
      this.#earlier = answer?.prompts ?? [];
    }
    this.#recalled = Math.max(-1, Math.min(this.#earlier.length - 1, this.#recalled + step));
    this.#replace(0, before.length, this.#earlier[this.#recalled] ?? "");
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {string} text
   */
  #replace(start, end, text) {
    if (!this.#field.isConnected) return;
    this.#field.setRangeText(text, start, end, "end");
    this.#field.dispatchEvent(new Event("input"));
  }
}
