/** @import { Shelf } from "./shelf.js" */

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {{text: string, opId: string}[]} returned Prompts that came back, with their ids.
 */

/** @param {any} value */
export const isDraft = (value) =>
  typeof value.text === "string" &&
  value.returned.every((/** @type {any} */ r) => typeof r.text === "string" && typeof r.opId === "string");

/** What is in each chat's composer. The field on screen only mirrors this. */
export class Drafts {
  #shelf;
  /** This tab's own, which another tab's typing must not change. @type {Map<string, Draft>} */
  #mine = new Map();
  /** @type {(key: string) => void} */
  onChange = () => {};

  /** @param {Shelf<Draft>} shelf */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  /** @param {string} key */
  text(key) {
    return this.#get(key).text;
  }

  /**
   * @param {string} key
   * @param {string} text
   */
  type(key, text) {
    this.#set(key, { text, returned: text ? this.#get(key).returned : [] });
  }

  /**
   * Remove a prompt that is leaving, and keep whatever was typed after it.
   * @param {string} key
   * @param {string} text
   * @returns {string | undefined} its earlier op_id, if it came back and is unchanged
   */
  take(key, text) {
    const draft = this.#get(key);
    const earlier = draft.returned.find((prompt) => prompt.text.trim() === text.trim());
    if (draft.text.startsWith(text)) {
      const returned = draft.returned.filter((prompt) => prompt !== earlier);
      this.#set(key, { text: draft.text.slice(text.length).trimStart(), returned });
    }
    return earlier?.opId;
  }

  /**
   * Put text back, ahead of anything typed since.
   * @param {string} key
   * @param {string} text
   * @param {string} [opId]
   */
  giveBack(key, text, opId) {
    const draft = this.#get(key);
    this.#set(key, {
      text: [text, draft.text].filter((part) => part.trim()).join("\n\n"),
      returned: opId ? [...draft.returned, { text, opId }] : draft.returned,
    });
  }

  /** @param {string} key */
  #get(key) {
    const draft = this.#mine.get(key) ?? this.#shelf.get(key) ?? { text: "", returned: [] };
    this.#mine.set(key, draft);
    return draft;
  }

  /**
   * @param {string} key
   * @param {Draft} draft
   */
  #set(key, draft) {
    // Emptying this tab's composer must not remove what another tab has stored since.
    const storedIsOurs = this.#shelf.get(key)?.text === this.#get(key).text;
    this.#mine.set(key, draft);
    if (draft.text) this.#shelf.set(key, draft);
    else if (storedIsOurs) this.#shelf.set(key, null);
    this.onChange(key);
  }
}
