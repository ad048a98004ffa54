import { on, one } from "./dom.js";
import { isAttended } from "./presence.js";

const LEAST_SECONDS = 8;
const CHARACTERS_A_SECOND = 15;

const toast = one("#toast");
/** @type {(() => void) | undefined} */
let tryAgain;
let countdown = 0;

/**
 * @param {string} text
 * @param {() => void} [again]
 */
export function showToast(text, again) {
  tryAgain = again;
  toast.classList.remove("good");
  one("[data-text]", toast).textContent = text;
  one("[data-again]", toast).hidden = !again;
  // Below the header, which a banner may have pushed down.
  toast.style.top = `${Math.max(50, document.querySelector("#view > header")?.getBoundingClientRect().bottom ?? 0) + 10}px`;
  toast.hidden = false;
  clearInterval(countdown);
  if (!again) leaveAfter(Math.max(LEAST_SECONDS, text.length / CHARACTERS_A_SECOND));
}

/** Any other toast looks like an error. @param {string} text */
export function showGoodNews(text) {
  showToast(text);
  toast.classList.add("good");
}

/** @param {number} seconds Only those count in which it could be read, and is not being pointed at. */
function leaveAfter(seconds) {
  countdown = setInterval(() => {
    const isHeld = toast.matches(":hover, :focus-within") || document.querySelector("dialog[open]");
    if (!document.hidden && isAttended() && !isHeld && --seconds <= 0) hideToast();
  }, 1000);
}

export function hideToast() {
  clearInterval(countdown);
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
