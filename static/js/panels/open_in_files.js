/** From a changed file, or a line of its diff, to the same place in the Files panel. */
import { call } from "../lib/api.js";
import { fileOf } from "./changed_files.js";
import { blobOf, lineOfNumber } from "./diff_lines.js";
import { one } from "../lib/dom.js";

/**
 * @param {HTMLElement} panel
 * @param {() => boolean} isPast Whether the diffs shown may be of versions that have changed since.
 */
export function offerOpening(panel, isPast) {
  const { content } = /** @type {HTMLTemplateElement} */ (one("template", panel));
  /** One for all lines, which goes to where the pointer or the focus is. */
  const button = one("[data-open-line]", document.importNode(content, true));

  /**
   * @param {HTMLElement} file
   * @param {Element | null} shown
   */
  async function open(file, shown) {
    const { path = "" } = file.dataset;
    let line = numberInNewVersion(shown);
    if (line && isPast()) {
      const query = new URLSearchParams({ old: blobOf(file, false), path, line: String(line) });
      line = (await call("GET", `${panel.dataset.lineUrl}?${query}`).catch(() => null))?.line ?? line;
    }
    if (panel.isConnected) document.dispatchEvent(new CustomEvent("open-file", { detail: { path, line } }));
  }

  const mayOpen = (/** @type {Element} */ line) => fileOf(line).querySelector("[data-open-whole]");
  for (const type of ["pointerover", "focusin"]) {
    panel.addEventListener(type, ({ target }) => {
      const line = target instanceof Element && target.closest(".line");
      if (!(line instanceof HTMLElement && mayOpen(line))) return void (target === button || button.remove());
      if (button.previousElementSibling !== line.parentElement) line.parentElement?.after(button);
      button.style.top = `${line.getBoundingClientRect().top - fileOf(line).getBoundingClientRect().top - 1}px`;
      button.onclick = () => open(fileOf(line), line);
    });
  }
  panel.addEventListener("keydown", ({ target, code, ctrlKey, metaKey, altKey }) => {
    const line = code === "KeyO" && !ctrlKey && !metaKey && !altKey && lineOfNumber(target);
    if (line && mayOpen(line)) void open(fileOf(line), line);
  });
  panel.addEventListener("click", ({ target }) => {
    const file = target instanceof Element && target.closest("[data-open-whole]") && fileOf(target);
    if (file) void open(file, file.querySelector(".line:is(.add, .del)"));
  });
}

/** For a removed line, that of the line which now stands in its place. @param {Element | null} line */
function numberInNewVersion(line) {
  for (const way of /** @type {const} */ (["nextElementSibling", "previousElementSibling"])) {
    let near = line;
    while (near && !near.matches(".line:not(.del)")) near = near[way];
    if (near) return Number(near.getAttribute("data-line"));
  }
  return undefined;
}
