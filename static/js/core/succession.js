/** Long enough to outlast a double press, in milliseconds. */
export const SETTLING = 700;

/**
 * When one of a list of like things leaves, the next moves into its place, where a click or a key
 * meant for the first would hit it. So it is unsettled for a moment, and takes neither.
 */
export class Succession {
  #memory;
  #leftAt = -Infinity;
  /** When each that is shown will have settled. @type {Map<string, number>} */
  #shown = new Map();

  /** @param {number} memory For how long after one has left a newcomer counts as its successor. */
  constructor(memory) {
    this.#memory = memory;
  }

  /**
   * @param {string[]} ids All that are shown.
   * @param {number} now
   * @returns {string[]} those that are unsettled
   */
  see(ids, now) {
    const oneLeft = [...this.#shown.keys()].some((id) => !ids.includes(id));
    if (oneLeft) this.#leftAt = now;
    const settlesAt = (/** @type {string} */ id) => {
      const earlier = this.#shown.get(id);
      const moved = earlier === undefined ? now - this.#leftAt < this.#memory : oneLeft;
      return moved ? now + SETTLING : (earlier ?? now);
    };
    this.#shown = new Map(ids.map((id) => [id, settlesAt(id)]));
    return [...this.#shown].filter(([, at]) => at > now).map(([id]) => id);
  }
}
