const IME_KEY = 229;

/**
 * Whether a key belongs to an input method, and not to the page. Safari ends the composition
 * before the Enter or Escape that ended it arrives, so there only the key's code tells.
 * @param {{isComposing: boolean, keyCode: number}} event
 */
export const isForIme = ({ isComposing, keyCode }) => isComposing || keyCode === IME_KEY;

const DOUBLE_PRESS = 400; // milliseconds

/** An Enter that closes or opens something moves the focus, and a second must not act there. */
export class Enters {
  /** @type {{target: unknown, at: number} | null} */
  #last = null;

  /**
   * @param {{target: unknown, repeat: boolean}} event
   * @param {number} now
   * @returns {boolean} whether it only repeats an Enter that was for something else
   */
  strays({ target, repeat }, now) {
    const last = this.#last;
    if (last && last.target !== target && (repeat || now - last.at < DOUBLE_PRESS)) return true;
    this.#last = { target, at: now };
    return false;
  }

  /** The user has done something else. */
  forget() {
    this.#last = null;
  }
}
