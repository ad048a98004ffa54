/** The lines of a drawn diff: finding them, and choosing some with the mouse, the keys or a finger. */
import { all } from "../lib/dom.js";

/**
 * The version whose lines are on screen.
 * @param {HTMLElement} file
 * @param {boolean} removed
 */
export const blobOf = (file, removed) => new URLSearchParams(file.dataset.drawn).get(removed ? "old" : "new") ?? "";

/**
 * @param {HTMLElement} file
 * @param {boolean} removed
 * @param {number} number
 * @returns {HTMLElement | null}
 */
export const lineAt = (file, removed, number) => file.querySelector(`.line.${removed ? "del" : "new"}[data-line="${Number(number)}"]`);

/** @param {Element} line */
export const codeOf = (line) => line.lastElementChild?.textContent ?? "";

/** The line whose number this is. @param {EventTarget | null} target */
export const lineOfNumber = (target) => (target instanceof HTMLElement && target.matches(".line > button") ? target.parentElement : null);

/** Side by side, only those on its own side. @param {HTMLElement} line */
function columnOf(line) {
  const side = !line.matches(".split > *") ? "" : line.matches(".old") ? ".old" : ".new";
  return all(`:scope > :is(.line${side}, .gap)`, line.parentElement ?? line);
}

/**
 * In the order of the page, with any gaps among them.
 * @param {HTMLElement} anchor
 * @param {HTMLElement} other In the same diff.
 */
export function linesBetween(anchor, other) {
  const column = columnOf(anchor);
  const beside = other.matches(".old") ? other.nextElementSibling : other.previousElementSibling;
  const [from, to] = [column.indexOf(anchor), column.findIndex((line) => line === other)];
  const end = to < 0 ? column.findIndex((line) => line === beside && line.matches(".line")) : to;
  return end < 0 ? null : column.slice(Math.min(from, end), Math.max(from, end) + 1);
}

/** A diff is one stop for Tab. The arrows go from line to line, and with Shift they choose. */
export class LineChooser {
  /** @type {HTMLElement | null} */
  #anchor = null;
  /** @type {HTMLElement[]} */
  #chosen = [];

  /**
   * @param {HTMLElement} panel
   * @param {(lines: HTMLElement[], how: {shift: boolean, touch: boolean}) => void} chose
   */
  constructor(panel, chose) {
    let [dragging, touch] = [false, false];
    const finish = (/** @type {HTMLElement[]} */ lines, shift = false) => {
      this.#begin(null);
      chose(lines, { shift, touch });
    };
    panel.addEventListener("pointerdown", (event) => {
      touch = event.pointerType === "touch";
      this.#begin(touch || event.button ? null : lineOfNumber(event.target));
      dragging = Boolean(this.#anchor);
    });
    panel.addEventListener("pointerover", ({ target, buttons }) => {
      if (dragging && !buttons) this.#begin(null); // it was let go outside the panel
      dragging &&= Boolean(buttons);
      if (dragging && target instanceof Element) this.#reach(target.closest(".line"));
    });
    panel.addEventListener("pointerup", () => {
      if (dragging && this.#chosen.length > 1) finish(this.#chosen);
      else if (dragging) this.#begin(null);
      dragging = false;
    });
    panel.addEventListener("click", ({ target, shiftKey }) => {
      const line = lineOfNumber(target);
      if (line) finish(this.#anchor?.isConnected ? this.#chosen : [line], shiftKey);
    });
    panel.addEventListener("keydown", (event) => {
      touch = false;
      this.#pressed(event);
    });
    panel.addEventListener("focusin", ({ target }) => dragging || lineOfNumber(target) || this.#begin(null));
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    const [line, step] = [lineOfNumber(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (event.key === "Escape") this.#begin(null);
    if (!line || !step) return;
    event.preventDefault();
    if (!event.shiftKey || !this.#anchor?.isConnected) this.#begin(event.shiftKey ? line : null);
    const lines = (event.shiftKey ? columnOf(line) : all(".line", line.parentElement ?? line)).filter((each) => each.matches(".line"));
    const next = lines[lines.indexOf(line) + step];
    next?.querySelector("button")?.focus();
    this.#reach(next);
  }

  /** @param {HTMLElement | null} line */
  #begin(line) {
    this.#anchor = line;
    this.#show(line ? [line] : []);
  }

  /** @param {HTMLElement | null | undefined} line */
  #reach(line) {
    if (line && line.parentElement === this.#anchor?.parentElement) this.#show(linesBetween(this.#anchor, line) ?? this.#chosen);
  }

  /** @param {HTMLElement[]} lines */
  #show(lines) {
    for (const line of this.#chosen) line.classList.remove("chosen");
    for (const line of (this.#chosen = lines)) line.classList.add("chosen");
  }
}
