/** @import { BoundedStorage } from "./bounded_storage.js" */

/**
 * @typedef {Record<string, string | boolean>} Values By field.
 * @typedef {{id: string, value: string | boolean, initial: string | boolean, secret: boolean}} Field
 */

/** @param {any} value */
export const isValues = (value) => Object.values(value).every((each) => ["string", "boolean"].includes(typeof each));

/** What the user has changed in cards and dialogs, and not yet submitted. A secret is never stored. */
export class Forms {
  #store;
  /** @type {Map<string, Values>} */
  #secrets = new Map();

  /** @param {BoundedStorage<Values>} store */
  constructor(store) {
    this.#store = store;
  }

  /**
   * @param {string} key
   * @param {Field[]} fields
   * @param {boolean} [echoed] The server drew them with what was typed, so an initial value may be the user's.
   */
  note(key, fields, echoed = false) {
    const earlier = echoed ? this.recall(key) : {};
    const changed = fields.filter(({ id, value, initial }) => value !== initial || Object.hasOwn(earlier, id));
    const valuesOf = (/** @type {Field[]} */ some) => Object.fromEntries(some.map(({ id, value }) => [id, value]));
    const plain = changed.filter(({ secret }) => !secret);
    this.#store.set(key, plain.length ? valuesOf(plain) : null);
    this.#secrets.set(key, valuesOf(changed.filter(({ secret }) => secret)));
  }

  /** @param {string} key @returns {Values} */
  recall(key) {
    return { ...this.#store.get(key), ...this.#secrets.get(key) };
  }

  /** @param {string} key @returns {string} the words that were in it, without any secret */
  forget(key) {
    const values = Object.values(this.#store.get(key) ?? {});
    this.#store.set(key, null);
    this.#secrets.delete(key);
    return values.filter((value) => typeof value === "string" && value.trim()).join("\n\n");
  }
}
