/** @typedef {Pick<Storage, "getItem" | "setItem" | "removeItem" | "key" | "length">} Backing */

/**
 * A bounded set of values in local storage, one storage key each, so that tabs do not overwrite
 * each other's. When storage is full, blocked or corrupt, values last until the page is closed.
 * @template T
 */
export class BoundedStorage {
  #backing;
  #prefix;
  #capacity;
  #isValid;
  /** What could not be written; null for a removal. @type {Map<string, T | null>} */
  #unsaved = new Map();

  /**
   * @param {() => Backing} backing May throw.
   * @param {string} name
   * @param {number} capacity
   * @param {(value: any) => boolean} isValid
   */
  constructor(backing, name, capacity, isValid) {
    this.#backing = backing;
    this.#prefix = `${name}:`;
    this.#capacity = capacity;
    this.#isValid = isValid;
  }

  /**
   * @param {string} key
   * @returns {T | undefined}
   */
  get(key) {
    if (this.#unsaved.has(key)) return this.#unsaved.get(key) ?? undefined;
    return this.#read(key)?.value;
  }

  /**
   * @param {string} key
   * @param {T | null} value null removes it
   */
  set(key, value) {
    this.#unsaved.set(key, value);
    try {
      const backing = this.#backing();
      const isNew = backing.getItem(this.#prefix + key) === null;
      // Removed first, so that a write that fails leaves no older value to come back on reload.
      backing.removeItem(this.#prefix + key);
      if (value !== null) {
        if (isNew) this.#makeRoom();
        backing.setItem(this.#prefix + key, JSON.stringify({ at: Date.now(), value }));
      }
      this.#unsaved.delete(key);
    } catch {
      // It stays in memory.
    }
  }

  keys() {
    const keys = new Set([...this.#storedKeys(), ...this.#unsaved.keys()]);
    return [...keys].filter((key) => this.get(key) !== undefined);
  }

  #storedKeys() {
    try {
      const backing = this.#backing();
      return Array.from({ length: backing.length }, (_, index) => backing.key(index) ?? "")
        .filter((name) => name.startsWith(this.#prefix))
        .map((name) => name.slice(this.#prefix.length));
    } catch {
      return [];
    }
  }

  /**
   * @param {string} key
   * @returns {{at: number, value: T} | undefined}
   */
  #read(key) {
    try {
      const stored = JSON.parse(this.#backing().getItem(this.#prefix + key) ?? "");
      return this.#isValid(stored.value) ? stored : undefined;
    } catch {
      return undefined;
    }
  }

  #makeRoom() {
    const keys = this.#storedKeys();
    if (keys.length < this.#capacity) return;
    const oldestFirst = keys
      .map((key) => ({ key, at: this.#read(key)?.at ?? 0 }))
      .sort((a, b) => a.at - b.at);
    for (const { key } of oldestFirst.slice(0, keys.length - this.#capacity + 1)) {
      this.#backing().removeItem(this.#prefix + key);
    }
  }
}
