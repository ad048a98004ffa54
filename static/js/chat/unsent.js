/** What was typed in a chat that is gone. It is shown until the user discards it. */
import { on, one } from "../lib/dom.js";
import { drafts } from "../lib/state.js";

/** @param {HTMLElement} card */
export function showUnsent(card) {
  const text = drafts.text(card.dataset.unsentIn ?? "");
  card.hidden = !text.trim();
  /** @type {HTMLTextAreaElement} */ (one("textarea", card)).value = text;
}

on("click", "[data-unsent-in] button", (button) => {
  const chat = button.closest("[data-unsent-in]")?.getAttribute("data-unsent-in") ?? "";
  drafts.take(chat, drafts.text(chat));
});
