const IME_KEY = 229;

/**
 * Whether a key belongs to an input method, and not to the page. Safari ends the composition
 * before the Enter or Escape that ended it arrives, so there only the key's code tells.
 * @param {{isComposing: boolean, keyCode: number}} event
 */
export const isForIme = ({ isComposing, keyCode }) => isComposing || keyCode === IME_KEY;
