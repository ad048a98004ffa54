/** Keys that are typed while a chat is still loading are meant for it, and go straight into its draft. */
import { one, titleOf, word } from "../lib/dom.js";
import { drafts } from "../lib/state.js";

const TOUCH = matchMedia("(pointer: coarse)");

const box = one("#type-ahead");
/** @type {HTMLTextAreaElement} */
const field = one("textarea", box);
let key = "";
let recorded = "";

/** @param {string} url @returns {string | undefined} */
export function draftKeyOf(url) {
  return /^\/(\?|$)/.test(url) ? "new" : /^\/chats\/([\w-]+)/.exec(url)?.[1];
}

/** @param {string} target The key of a draft. */
export function typeAheadFor(target) {
  if (TOUCH.matches || (target === key && !box.hidden)) return;
  [key, recorded, field.value] = [target, "", ""];
  one("label", box).textContent = word("typingAhead", { title: titleOf(key) });
  box.hidden = false;
  field.focus();
}

/** Whether the user is typing there. After a move that failed, the rest of their words still belong with the first. */
export const isTypingAhead = () => document.activeElement === field && field.value !== "";

export function endTypeAhead() {
  box.hidden = true;
}

field.addEventListener("input", () => {
  drafts.retypeEnd(key, recorded, field.value);
  recorded = field.value;
});
field.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey) event.preventDefault();
  if (event.key === "Escape") endTypeAhead();
});
field.addEventListener("blur", () => document.activeElement !== field && endTypeAhead());
