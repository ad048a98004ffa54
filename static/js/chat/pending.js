import { one, parse, word } from "../lib/dom.js";
import { outbox } from "../lib/state.js";

/**
 * Rows for the prompts that have left the composer and that the server has yet to draw.
 * @param {string} chat
 */
export function pendingRows(chat) {
  return outbox.entries(chat).map(({ opId, text, state }) => {
    const row = parse('<div class="mine"><div class="bubble" dir="auto"></div><div class="row small dim"></div></div>');
    one(".mine", row).dataset.pending = opId;
    one(".bubble", row).textContent = text.slice(0, 4000);
    one(".row", row).textContent = word(state);
    return row;
  });
}
