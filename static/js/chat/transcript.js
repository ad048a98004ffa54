/** Putting what the server drew into the transcript. */
import { showTimes } from "../lib/clock.js";
import { morph, one, parse, patch } from "../lib/dom.js";
import { continueFold, restoreFolds } from "./folds.js";

/** The HTML of each text's last update, which the next one builds on. @type {WeakMap<Element, string>} */
const streamed = new WeakMap();

export class Transcript {
  #chat;
  #blocks;
  #prefix;

  /**
   * @param {string} chat
   * @param {HTMLElement} view
   */
  constructor(chat, view) {
    this.#chat = chat;
    this.#prefix = view.dataset.prefix ?? "";
    this.#blocks = one("[data-blocks]", view);
  }

  /** Add what only the browser knows. @template {ParentNode} P @param {P} drawn */
  dress(drawn) {
    restoreFolds(this.#chat, drawn);
    showTimes(drawn);
    return drawn;
  }

  /**
   * @param {import("../lib/link.js").Frame} frame
   * @returns {boolean} false if a block of it belongs to a page that is not loaded
   */
  take(frame) {
    if (frame.page) this.#replace(frame.page);
    const placed = Object.entries(frame.blocks ?? {}).map(([number, html]) => this.#put(Number(number), html));
    for (const text of frame.texts ?? []) this.#stream(text);
    return placed.every(Boolean);
  }

  /** @param {string} html */
  #replace(html) {
    this.#blocks.replaceChildren(this.dress(parse(html)));
    htmx.process(this.#blocks);
  }

  /**
   * @param {number} number
   * @param {string} html
   */
  #put(number, html) {
    const fresh = /** @type {Element} */ (this.dress(parse(html)).firstElementChild);
    const old = document.getElementById(`${this.#prefix}b${number}`);
    if (old) {
      morph(old, fresh, "outerHTML");
      return true;
    }
    let before = /** @type {HTMLElement | null} */ (this.#blocks.lastElementChild);
    while (before && Number(before.dataset.block) > number) {
      before = /** @type {HTMLElement | null} */ (before.previousElementSibling);
    }
    if (Number(before?.dataset.earlier) > number) return false;
    if (before) before.after(fresh);
    else this.#blocks.prepend(fresh);
    continueFold(this.#chat, fresh);
    return true;
  }

  /** @param {{seq: number, keep: number, same: number, html: string}} text All but its first `keep` blocks. */
  #stream({ seq, keep, same, html }) {
    const prose = document.getElementById(`${this.#prefix}text-${seq}`);
    const before = (prose && streamed.get(prose)) ?? "";
    if (!prose || before.length < same) return;
    const whole = before.slice(0, same) + html;
    streamed.set(prose, whole);
    patch(prose, [...prose.childNodes].slice(keep), parse(whole));
  }
}
