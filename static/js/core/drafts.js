/** @import { Choices } from "./choices.js" */
/** @import { BoundedStorage } from "./bounded_storage.js" */

/**
 * @typedef {{id: string, name: string, image: boolean, element?: {comment: string}}} Attachment An upload, or a comment on a preview.
 * @typedef {{text: string, attachments: Attachment[]}} Content
 * @typedef {{opId: string, name: string}} Arriving A file that is not uploaded yet.
 * @typedef {Content & {returned: (Content & {opId: string})[], arriving?: Arriving[], choices?: Choices}} Draft
 *   `returned` has the prompts that came back.
 */

/** @param {any} value */
export const isContent = (value) =>
  typeof value.text === "string" &&
  value.attachments.every((/** @type {any} */ { id, name }) => typeof id === "string" && typeof name === "string");

/** @param {any} value */
export const isDraft = (value) =>
  isContent(value) &&
  value.returned.every((/** @type {any} */ each) => isContent(each) && typeof each.opId === "string") &&
  (value.arriving ?? []).every((/** @type {any} */ { opId, name }) => typeof opId === "string" && typeof name === "string") &&
  (!value.choices || typeof value.choices.picks.place === "string");

/** @param {Content} content */
export const isBlank = ({ text, attachments }) => !text.trim() && !attachments.length;

/** A blank line or a fence is what joins other words to a draft, and those must never run. @param {string} text */
export const isCommand = (text) => /^!(?![[!=])[ \t]*\S/.test(text) && !/\n(\s*\n\s*\S|```)/.test(text);

/** For words that the user has not just typed. A space keeps them a message. @param {string} text */
const literal = (text) => text.replace(/^!/, " !");

/** What was typed after a prompt, with any space that keeps it a message. @param {string} text @param {string} prompt */
export const after = (text, prompt) => text.slice(prompt.length).replace(/^\s+(!?)/, (_, mark) => literal(mark));

/** @param {Content} content */
const gist = ({ text, attachments }) => JSON.stringify([isCommand(text), text.trim(), attachments.map(({ id }) => id)]);

/** @param {Draft} draft */
const isEmpty = (draft) => isBlank(draft) && !draft.arriving?.length;

/**
 * The draft less a prompt that was put into it. An edited prompt stays.
 * @param {Content} draft
 * @param {Content} prompt
 * @returns {Content}
 */
const without = (draft, prompt) => ({
  text: `\n\n${draft.text}\n\n`.replace(`\n\n${prompt.text}\n\n`, "\n\n").slice(2, -2),
  attachments: draft.attachments.filter(({ id }) => !prompt.attachments.some((each) => each.id === id)),
});

/** @type {Draft} */
const EMPTY = { text: "", attachments: [], returned: [] };

/** What is in each chat's composer. The field on screen only mirrors this. */
export class Drafts {
  #store;
  #tabStore;
  /** This tab's own, which another tab's typing must not change. @type {Map<string, Draft>} */
  #mine = new Map();
  /** @type {(key: string) => void} */
  onChange = () => {};
  /** @type {(key: string, prompt: Content) => void} */
  onTake = () => {};

  /**
   * @param {BoundedStorage<Draft>} store The latest of any tab.
   * @param {BoundedStorage<Draft>} tabStore This tab's, so that a reload does not bring another's instead.
   */
  constructor(store, tabStore) {
    this.#store = store;
    this.#tabStore = tabStore;
  }

  /** @param {string} key */
  text(key) {
    return this.#get(key).text;
  }

  /** @param {string} key */
  attachments(key) {
    return this.#get(key).attachments;
  }

  /** @param {string} key */
  arriving(key) {
    return this.#get(key).arriving ?? [];
  }

  /** @param {string} key */
  choices(key) {
    return this.#get(key).choices;
  }

  /** @param {string} key */
  isEmpty(key) {
    return isEmpty(this.#get(key));
  }

  /** Whether a prompt that the user believed sent is back in this draft. @param {string} key */
  cameBack(key) {
    return this.#peek(key).returned.length > 0;
  }

  /**
   * @param {string} key
   * @param {string} text
   */
  type(key, text) {
    this.#change(key, { text });
  }

  /**
   * For a field that shows only what is being added to the draft.
   * @param {string} key
   * @param {string} before What the field held when it last changed.
   * @param {string} now
   */
  retypeEnd(key, before, now) {
    const text = this.text(key);
    this.type(key, (text.endsWith(before) ? text.slice(0, text.length - before.length) : text) + now);
  }

  /**
   * @param {string} key
   * @param {Choices | undefined} choices
   */
  choose(key, choices) {
    this.#change(key, { choices });
  }

  /**
   * @param {string} key
   * @param {Arriving} file
   */
  expect(key, file) {
    this.#change(key, { arriving: [...this.arriving(key), file] });
  }

  /**
   * An upload has ended. If the user has removed its file meanwhile, nothing is attached.
   * @param {string} key
   * @param {string} opId
   * @param {Attachment} [attachment]
   */
  arrive(key, opId, attachment) {
    const arriving = this.arriving(key).filter((file) => file.opId !== opId);
    if (arriving.length === this.arriving(key).length) return;
    if (attachment) this.attach(key, attachment);
    this.#change(key, { arriving });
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
   * @param {string} text What the draft begins with.
   * @returns {Content & {opId?: string}} as it first left, if it came back and is unchanged
   */
  take(key, text) {
    const draft = this.#get(key);
    const taken = { text, attachments: draft.attachments };
    const earlier = draft.returned.find((prompt) => gist(prompt) === gist(taken));
    this.#change(key, {
      text: after(draft.text, text),
      attachments: [],
      returned: draft.returned.filter((prompt) => prompt !== earlier),
    });
    this.onTake(key, taken);
    return earlier ?? taken;
  }

  /**
   * Another tab is sending this prompt. A copy of it here would invite a second send.
   * @param {string} key
   * @param {Content} prompt
   */
  takenElsewhere(key, prompt) {
    if (!isBlank(prompt) && gist(this.#peek(key)) === gist(prompt)) this.#change(key, { ...EMPTY, choices: undefined });
  }

  /**
   * Put a prompt back, ahead of anything typed since.
   * @param {string} key
   * @param {Content & {opId?: string}} prompt
   */
  giveBack(key, { text, attachments, opId }) {
    const draft = this.#get(key);
    this.#change(key, {
      text: [opId ? text : literal(text), draft.text].filter((part) => part.trim()).join("\n\n"),
      attachments: [...attachments, ...draft.attachments],
      returned: opId ? [...draft.returned, { text, attachments, opId }] : draft.returned,
    });
  }

  /**
   * Put in words for the user to change or send, unless they are there from an earlier offer.
   * @param {string} key
   * @param {Content} prompt
   */
  offer(key, { text, attachments }) {
    text = literal(text);
    const draft = this.#get(key);
    const isThere = draft.text.startsWith(text) || without(draft, { text, attachments }).text !== draft.text;
    const lacking = without({ text, attachments }, draft).attachments;
    this.giveBack(key, { text: isThere ? "" : text, attachments: lacking });
  }

  /**
   * Take back an offer, in every tab, unless it was edited.
   * @param {string} key
   * @param {Content} prompt
   */
  retract(key, { text, attachments }) {
    text = literal(text);
    this.#change(key, without(this.#get(key), { text, attachments }));
    this.onTake(key, { text, attachments });
  }

  /**
   * A prompt that came back has reached the server after all. Remove it, unless it was edited.
   * @param {string} key
   * @param {string} opId
   * @returns {boolean} whether it had come back here
   */
  arrived(key, opId) {
    const draft = this.#get(key);
    const prompt = draft.returned.find((each) => each.opId === opId);
    if (!prompt) return false;
    this.#change(key, { ...without(draft, prompt), returned: draft.returned.filter((each) => each !== prompt) });
    return true;
  }

  /** @param {string} key */
  #peek(key) {
    return this.#mine.get(key) ?? this.#tabStore.get(key) ?? this.#store.get(key) ?? EMPTY;
  }

  /** @param {string} key */
  #get(key) {
    const draft = this.#peek(key);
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
    // The same words, typed afresh, are a new prompt.
    if (isBlank(draft)) draft.returned = [];
    this.#mine.set(key, draft);
    // Choices with nothing to send are no concern of another tab, or of another day.
    this.#tabStore.set(key, isEmpty(draft) && !draft.choices ? null : draft);
    if (!isEmpty(draft)) this.#store.set(key, draft);
    // Emptying this tab's composer must not remove what another tab has stored since.
    else if (this.#store.get(key)?.text === before.text) this.#store.set(key, null);
    this.onChange(key);
  }
}
