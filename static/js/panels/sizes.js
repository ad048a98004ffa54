/** The side's width and the terminals' height, which are dragged and remembered. CSS keeps them within bounds. */
import { all, one } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

const STEP = 24;
/** In pixels, by the name of a CSS variable. @type {import("../core/bounded_storage.js").BoundedStorage<number>} */
const sizes = boundedStorage("sizes", 3, Number.isFinite);

/** @param {HTMLElement} side */
export function makeResizable(side) {
  const view = /** @type {HTMLElement} */ (side.parentElement);
  for (const name of sizes.keys()) view.style.setProperty(name, `${sizes.get(name)}px`);

  for (const grip of all("[data-grip]", side)) {
    const across = grip.dataset.grip === "width";
    const sized = across ? side : one("#terminals", side);
    const measure = (element = sized) => (across ? element.offsetWidth : element.offsetHeight);
    // Side by side, a diff has a width of its own.
    const name = () => (!across ? "--dock-height" : side.querySelector("[data-wide]:not([hidden])") ? "--split-width" : "--side-width");
    const tell = () => (grip.ariaValueNow = String(Math.round((100 * measure()) / measure(view))));
    const resize = (/** @type {number | null} */ pixels) => {
      view.style.setProperty(name(), pixels === null ? "" : `${pixels}px`);
      sizes.set(name(), pixels === null ? null : measure());
      tell();
    };

    grip.onfocus = tell;
    grip.ondblclick = () => resize(null);
    grip.onkeydown = (event) => {
      const steps = across ? { ArrowLeft: STEP, ArrowRight: -STEP } : { ArrowUp: STEP, ArrowDown: -STEP };
      const step = new Map(Object.entries({ ...steps, Home: -measure(), End: measure(view) })).get(event.key);
      if (!step) return;
      event.preventDefault();
      resize(measure() + step);
    };
    grip.onpointerdown = (down) => {
      if (down.button) return;
      const from = measure();
      down.preventDefault();
      // Or a frame under the pointer would take its moves.
      grip.setPointerCapture(down.pointerId);
      grip.onpointermove = (move) => resize(from + (across ? down.clientX - move.clientX : down.clientY - move.clientY));
    };
    grip.onlostpointercapture = () => (grip.onpointermove = null);
  }
}
