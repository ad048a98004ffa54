import { on, one } from "./dom.js";

const toast = one("#toast");
/** @type {(() => void) | undefined} */
let tryAgain;

/**
 * @param {string} text
 * @param {() => void} [again]
 */
export function showToast(text, again) {
  tryAgain = again;
  one("[data-text]", toast).textContent = text;
  one("[data-again]", toast).hidden = !again;
  toast.hidden = false;
}

export function hideToast() {
  toast.hidden = true;
}

/** The user has gone on. An offer to try again is still good. */
export function hideStaleToast() {
  if (!tryAgain) hideToast();
}

on("click", "#toast button", (button) => {
  hideToast();
  if ("again" in button.dataset) tryAgain?.();
});
