/** Keys and clicks that were not meant for what they would hit. They stop here, ahead of every listener. */
import { Enters, isForIme } from "../core/keys.js";
import { SETTLING, Succession } from "../core/succession.js";
import { all } from "../lib/dom.js";

const CARD_MEMORY = 2000;
/** Pressed again, one of these may already stand for something else: Archive for Restore, say. */
const ACTS = "[data-post], [data-patch], [data-gated], [data-dialog], [data-suggest], [hx-get], [hx-post], form button:not([type=button])";

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

const enters = new Enters();
for (const type of ["input", "pointerdown"]) addEventListener(type, () => enters.forget(), true);

addEventListener(
  "keydown",
  (event) => {
    const isEnter = event.key === "Enter";
    if (isForIme(event)) {
      event.stopImmediatePropagation();
      // Or the browser itself would submit the form, or close the dialog.
      if (!event.isComposing && (isEnter || event.key === "Escape")) event.preventDefault();
    } else if (!isEnter || event.shiftKey) {
      enters.forget();
    } else if (enters.strays(event, performance.now()) || (event.repeat && !(event.target instanceof HTMLTextAreaElement))) {
      swallow(event);
    }
  },
  true,
);

/** What the first click of a double click hit. @type {Element | null} */
let first = null;

addEventListener(
  "click",
  (event) => {
    const hit = event.target instanceof Element ? event.target.closest("button, a, summary, [role=option]") : null;
    if (event.detail === 1) first = hit;
    const again = event.detail > 1 && (hit !== first || hit?.matches(ACTS));
    if (hit && (again || hit.matches("button[aria-disabled]"))) swallow(event);
  },
  true,
);

/** Disables for a moment the buttons of a card or a queued message that has just taken another's place. */
export class Successors {
  #view;
  #lists = Object.entries({ ".request.open": new Succession(CARD_MEMORY), ".queue > [data-op]": new Succession(0) });
  #timer = 0;

  /** @param {HTMLElement} view */
  constructor(view) {
    this.#view = view;
    this.mark();
  }

  /** Call it whenever the view has been drawn. */
  mark() {
    for (const [selector, succession] of this.#lists) {
      const shown = all(selector, this.#view);
      const unsettled = succession.see(shown.map(({ id }) => id), performance.now());
      for (const each of shown) {
        for (const button of all("button", each)) button.ariaDisabled = unsettled.includes(each.id) ? "true" : null;
      }
      if (unsettled.length) this.#markSoon();
    }
  }

  #markSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.mark(), SETTLING / 7);
  }
}
