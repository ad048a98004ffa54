/** The Changes panel's files: their rows, the filter, the plain list and the marks for what was viewed. */
import { all, one, word } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

const MOST_MARKS = 5000;
/**
 * By worktree. A mark names a path with both its versions, so it fits no file that has changed since.
 * @type {import("../core/bounded_storage.js").BoundedStorage<string[]>}
 */
const marks = boundedStorage("viewed", 50, Array.isArray);

/** @param {Element} file @returns {HTMLDetailsElement} */
export const detailsOf = (file) => /** @type {HTMLDetailsElement} */ (file.firstElementChild);
/** @param {Element} inside @returns {HTMLElement} */
export const fileOf = (inside) => /** @type {HTMLElement} */ (inside.closest(".file"));

export class ChangedFiles {
  #panel;
  #list;
  #worktree;
  /** @type {HTMLInputElement} */
  #filter;
  #listButton;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    this.#panel = panel;
    this.#list = one("[data-files]", panel);
    this.#worktree = panel.dataset.worktree ?? "";
    this.#filter = one("[data-filter]", panel);
    this.#listButton = one("[data-list]", panel);
    this.#filter.oninput = () => {
      this.#applyFilter();
      one(".files", panel).scrollTop = 0;
    };
    this.#filter.onkeydown = (event) => {
      const first = ["Enter", "ArrowDown"].includes(event.key) && this.#matching[0];
      if (!first) return;
      event.preventDefault();
      if (event.key === "Enter") this.#goTo(first);
      one("summary", first).focus();
    };
    this.#listButton.onclick = () => this.#toggleList();
    this.#list.addEventListener("change", ({ target }) => target instanceof HTMLInputElement && this.#mark(fileOf(target), target.checked));
    this.#list.addEventListener("click", (event) => {
      const summary = this.#listing && event.target instanceof Element && event.target.closest("summary");
      if (!summary) return;
      event.preventDefault();
      this.#goTo(fileOf(summary));
    });
    this.#list.addEventListener("keydown", (event) => this.#moveAmongFiles(event));
  }

  get rows() {
    return /** @type {HTMLElement[]} */ ([...this.#list.children]);
  }

  get #matching() {
    return this.rows.filter((row) => !row.hidden);
  }

  get #listing() {
    return this.#listButton.ariaPressed === "true";
  }

  /** A row that stays is never moved, since a comment in it may have the focus. @param {HTMLElement[]} freshRows */
  draw(freshRows) {
    const viewed = new Set(marks.get(this.#worktree));
    const paths = new Set(freshRows.map((row) => row.dataset.path));
    const kept = new Map(this.rows.map((row) => [row.dataset.path, row]));
    for (const [path, row] of kept) if (!paths.has(path)) row.remove();
    let next = this.#list.firstElementChild;
    for (const fresh of freshRows) {
      const row = kept.get(fresh.dataset.path) ?? this.#list.insertBefore(fresh, next);
      const isViewed = viewed.has(fresh.dataset.mark ?? "");
      if (isViewed !== row.hasAttribute("data-viewed")) detailsOf(row).open = !isViewed && detailsOf(fresh).open;
      if (row !== fresh) {
        next = row.nextElementSibling;
        Object.assign(row.dataset, fresh.dataset);
        for (const part of ["summary", ".tools"]) {
          const [old, drawn] = [one(part, row), one(part, fresh)];
          if (!old.isEqualNode(drawn)) old.replaceWith(drawn);
        }
      }
      row.toggleAttribute("data-viewed", isViewed);
      const box = row.lastElementChild?.querySelector("input");
      if (box) box.checked = isViewed;
    }
    this.#applyFilter();
    this.#count();
  }

  #applyFilter() {
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const { rows } = this;
    for (const row of rows) {
      const path = row.dataset.path?.toLowerCase() ?? "";
      row.toggleAttribute("hidden", !words.every((typed) => path.includes(typed)));
    }
    const note = one("[data-matches]", this.#panel);
    const text = words.length ? word("filesMatching", { n: this.#matching.length, all: rows.length }) : "";
    if (note.textContent !== text) note.textContent = text;
    note.hidden = !text;
  }

  /**
   * @param {HTMLElement} file
   * @param {boolean} viewed
   */
  #mark(file, viewed) {
    const mark = file.dataset.mark ?? "";
    const others = (marks.get(this.#worktree) ?? []).filter((each) => each !== mark);
    marks.set(this.#worktree, viewed ? [...others, mark].slice(-MOST_MARKS) : others);
    file.toggleAttribute("data-viewed", viewed);
    detailsOf(file).open = !viewed;
    // From the end of a long file, closing it would carry the reader past the next ones.
    file.scrollIntoView({ block: "nearest" });
    this.#count();
  }

  #count() {
    const n = all(":scope > [data-viewed]", this.#list).length;
    one("[data-viewed-count]", this.#panel).textContent = n ? word("filesViewed", { n, all: this.#list.childElementCount }) : "";
  }

  /** The file at the top stays in sight. */
  #toggleList() {
    const scroller = one(".files", this.#panel);
    const { top } = scroller.getBoundingClientRect();
    const first = scroller.scrollTop ? this.#matching.find((row) => row.getBoundingClientRect().bottom > top + 1) : null;
    this.#setListing(!this.#listing);
    first?.scrollIntoView();
  }

  /** @param {boolean} on */
  #setListing(on) {
    this.#listButton.ariaPressed = String(on);
    this.#list.classList.toggle("listing", on);
  }

  /** @param {HTMLElement} file */
  #goTo(file) {
    this.#setListing(false);
    detailsOf(file).open = true;
    file.scrollIntoView();
    // Near the end, there is room to scroll that far only once its diff has come.
    if (file.dataset.blobs !== (file.dataset.drawn ?? "")) file.addEventListener("filled", () => file.scrollIntoView(), { once: true });
  }

  /** @param {KeyboardEvent} event */
  #moveAmongFiles(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !(event.target instanceof Element && event.target.matches("summary"))) return;
    event.preventDefault();
    const rows = this.#matching;
    const at = rows.indexOf(fileOf(event.target)) + step;
    (at < 0 ? this.#filter : rows[at]?.querySelector("summary"))?.focus();
  }
}
