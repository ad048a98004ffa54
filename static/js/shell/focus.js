/** When what had the keyboard's focus is taken off the page, the focus goes on to something near it. */
import { on } from "../lib/dom.js";

/** The latest outside any dialog, with the panel that it was in. @type {{element: HTMLElement, inSide: boolean} | null} */
let last = null;
let byKeyboard = false;
let looking = 0;

addEventListener("keydown", () => (byKeyboard = true), true);
addEventListener("pointerdown", () => ([byKeyboard, last] = [false, null]), true);
on("focusin", "#sidebar *, main *, #toast *", (element) => (last = { element, inSide: Boolean(element.closest("#side")) }));
for (const type of ["close", "click", "htmx:afterSwap", "polled"]) document.addEventListener(type, keepFocus, true);
on("click", "[data-skip]", focusView);

/** Call it after any change. It looks once whoever made that has had their own chance to move the focus. */
export function keepFocus() {
  if (!byKeyboard || looking) return;
  looking = requestAnimationFrame(() => {
    looking = 0;
    const focused = document.activeElement;
    if (focused && focused !== document.body && (focused.matches("textarea") || isShown(focused))) return;
    const dialog = document.querySelector("dialog[open]");
    if (dialog) return focus(dialog);
    if (!last || (last.element.isConnected && isShown(last.element))) return;
    const near = [document.getElementById(last.element.id), last.inSide && document.querySelector("#side [role=tab][aria-selected=true]")];
    const found = near.find((each) => each && isShown(each));
    if (found) focus(found);
    else focusView();
  });
}

/** Never on a button or a draft, which a second Enter would press or send. */
export function focusView() {
  const places = ["#composer textarea:placeholder-shown", "#view .scroller", "#view h1", "#side [role=tab][aria-selected=true]"];
  const found = places.map((place) => document.querySelector(place)).find((each) => each && isShown(each));
  if (found) focus(found);
}

/** @param {Element} element */
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

/** @param {Element} element */
function focus(element) {
  if (!(element instanceof HTMLElement)) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}
