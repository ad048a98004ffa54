/** @import { Shelf } from "./shelf.js" */

/**
 * @typedef {{id: string, name: string, image: boolean}} Attachment Already uploaded.
 * @typedef {{text: string, attachments: Attachment[]}} Content
 * @typedef {Content & {returned: (Content & {opId: string})[]}} Draft With the prompts that came back.
 */

/** @param {any} value */
export const isContent = (value) =>
  typeof value.text === "string" &&
  value.attachments.every((/** @type {any} */ { id, name }) => typeof id === "string" && typeof name === "string");

/** @param {any} value */
export const isDraft = (value) => isContent(value) && value.returned.every(isContent);

/** @param {Content} content */
export const isBlank = ({ text, attachments }) => !text.trim() && !attachments.length;

/** @param {Content} content */
const gist = ({ text, attachments }) => JSON.stringify([text.trim(), attachments.map(({ id }) => id)]);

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

  /** @param {string} key */
  attachments(key) {
    return this.#get(key).attachments;
  }

  /**
   * @param {string} key
   * @param {string} text
   */
  type(key, text) {
    this.#change(key, { text, ...(!text && { returned: [] }) });
  }

  /**
   * @param {string} key
   * @param {Attachment} attachment
   */
  attach(key, attachment) {
    this.#change(key, { attachments: [...this.attachments(key), attachment] });
  }

  /**
   * @param {string} key
   * @param {string} id
   */
  detach(key, id) {
    this.#change(key, { attachments: this.attachments(key).filter((attachment) => attachment.id !== id) });
  }

  /**
   * Remove a prompt that is leaving, with the attachments, and keep whatever was typed after it.
   * @param {string} key
   * @param {string} text
   * @returns {Content & {opId?: string}} as it first left, if it came back and is unchanged
   */
  take(key, text) {
    const draft = this.#get(key);
    const taken = { text, attachments: draft.attachments };
    const earlier = draft.returned.find((prompt) => gist(prompt) === gist(taken));
    this.#change(key, {
      text: draft.text.startsWith(text) ? draft.text.slice(text.length).trimStart() : draft.text,
      attachments: [],
      returned: draft.returned.filter((prompt) => prompt !== earlier),
    });
    return earlier ?? taken;
  }

  /**
   * Put a prompt back, ahead of anything typed since.
   * @param {string} key
   * @param {Content & {opId?: string}} prompt
   */
  giveBack(key, { text, attachments, opId }) {
    const draft = this.#get(key);
    this.#change(key, {
      text: [text, draft.text].filter((part) => part.trim()).join("\n\n"),
      attachments: [...attachments, ...draft.attachments],
      returned: opId ? [...draft.returned, { text, attachments, opId }] : draft.returned,
    });
  }

  /** @param {string} key */
  #get(key) {
    const draft = this.#mine.get(key) ?? this.#shelf.get(key) ?? { text: "", attachments: [], returned: [] };
    this.#mine.set(key, draft);
    return draft;
  }

  /**
   * @param {string} key
   * @param {Partial<Draft>} changes
   */
  #change(key, changes) {
    const before = this.#get(key);
    const draft = { ...before, ...changes };
    this.#mine.set(key, draft);
    if (!isBlank(draft)) this.#shelf.set(key, draft);
    // Emptying this tab's composer must not remove what another tab has stored since.
    else if (this.#shelf.get(key)?.text === before.text) this.#shelf.set(key, null);
    this.onChange(key);
  }
}
