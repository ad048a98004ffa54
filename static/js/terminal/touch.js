/** What a phone lacks: some keys, a wheel, and a way to select. */
import { one } from "../lib/dom.js";

const ARROWS = /** @type {Record<string, string>} */ ({ ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D" });

/**
 * @param {Xterm} terminal
 * @param {(text: string) => unknown} selected
 * @returns {(keys: string) => string} what typed keys become while the Ctrl button is down
 */
export function offerTouch(terminal, selected) {
  const [keys, control, plain] = [one("#keys"), one("[data-control]"), one("#plain")];
  // Or the keyboard would close at each press.
  keys.addEventListener("pointerdown", (event) => event.preventDefault());
  keys.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    if (target.dataset.key) return terminal.input(sequenceOf(target.dataset.key, terminal));
    target.ariaPressed = String(target.ariaPressed === "false");
    if (target === control) return terminal.focus();
    plain.hidden = target.ariaPressed === "false";
    terminal.selectAll();
    plain.textContent = plain.hidden ? "" : terminal.getSelection().trimEnd();
    terminal.clearSelection();
    plain.scrollTop = plain.scrollHeight;
  });
  document.addEventListener("selectionchange", () => plain.hidden || selected(String(getSelection())));
  scrollByTouch(terminal);
  return (typed) => {
    if (control.ariaPressed === "false" || !/^[ @-~]$/.test(typed)) return typed;
    control.ariaPressed = "false";
    return String.fromCharCode(typed.charCodeAt(0) & 0x1f);
  };
}

/**
 * @param {string} key
 * @param {Xterm} terminal
 */
function sequenceOf(key, terminal) {
  if (key in ARROWS) return `\x1b${terminal.modes.applicationCursorKeysMode ? "O" : "["}${ARROWS[key]}`;
  return key === "Tab" ? "\t" : "\x1b";
}

/** @param {Xterm} terminal */
function scrollByTouch(terminal) {
  const screen = one("#screen");
  let from = 0;
  screen.addEventListener("touchstart", ({ touches }) => (from = touches[0].clientY), { passive: true });
  screen.addEventListener("touchmove", ({ touches: [{ clientX, clientY }] }) => {
    const lineHeight = terminal.element.offsetHeight / terminal.rows;
    const lines = Math.trunc((from - clientY) / lineHeight);
    from -= lines * lineHeight;
    if (terminal.buffer.active.type === "normal") return terminal.scrollLines(lines);
    // A full-screen program scrolls itself.
    const turn = { clientX, clientY, deltaY: Math.sign(lines), deltaMode: WheelEvent.DOM_DELTA_LINE, bubbles: true, cancelable: true };
    for (let line = 0; line < Math.abs(lines); line++) terminal.element.dispatchEvent(new WheelEvent("wheel", turn));
  }, { passive: true });
}
