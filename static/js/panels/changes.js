/** The Changes panel. The server draws the list, and each file's diff when that is opened. */
import { Comments } from "./comments.js";
import { openDialog } from "../lib/dialogs.js";
import { all, morph, one, parse } from "../lib/dom.js";
import { fetched, unreachable } from "./panels.js";
import { boundedStorage } from "../lib/state.js";

/** @type {import("../core/bounded_storage.js").BoundedStorage<boolean>} */
const choices = boundedStorage("changes", 2, (on) => on === true);

export default class ChangesPanel {
  #panel;
  #files;
  #comments;
  #scope = "base";
  /** @type {string | undefined} */
  #stamp;
  #loading = false;
  #stale = false;
  /** One diff at a time, so that the browser has connections left for everything else. */
  #diffs = Promise.resolve();

  /**
   * @param {HTMLElement} panel
   * @param {import("./side.js").Side} side
   */
  constructor(panel, { owner, signal }) {
    this.#panel = panel;
    this.#files = one("[data-files]", panel);
    this.#comments = owner && new Comments(panel, owner);
    panel.toggleAttribute("data-wide", Boolean(choices.get("split")));
    panel.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest("button");
      if (button) this.#pressed(button);
    });
    panel.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && this.#show(target.value));
    panel.addEventListener("toggle", ({ target }) => target instanceof HTMLDetailsElement && this.#fill(target), true);
    addEventListener("focus", () => this.load(), { signal }); // the user's own editor may have been at work
  }

  /** @param {{turn?: string}} [asked] */
  shown(asked) {
    this.#stamp = undefined;
    this.#scope = asked?.turn ?? this.#scope;
    this.follow();
  }

  /** The sidebar's row for the worktree bears a stamp that changes with its files. So does a pull request's button. */
  follow() {
    const stamp = [`worktree-${this.#panel.dataset.worktree}`, "pull-button"].map((id) => document.getElementById(id)?.dataset.stamp).join();
    if (stamp !== this.#stamp) void this.load();
    this.#stamp = stamp;
  }

  async load() {
    this.#stale = true;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#stale && !this.#panel.hidden && this.#panel.isConnected) {
      this.#stale = false;
      const scope = this.#scope;
      const drawn = await fetched(`${this.#panel.dataset.url}?scope=${scope}`);
      if (scope !== this.#scope) continue;
      if (drawn) this.#draw(drawn);
      else one('[data-part="note"]', this.#panel).replaceChildren(unreachable());
    }
    this.#loading = false;
  }

  /** @param {HTMLElement} button */
  #pressed(button) {
    const { split, discard } = button.dataset;
    if (split !== undefined) {
      choices.set("split", this.#panel.toggleAttribute("data-wide") || null);
      for (const file of all("details", this.#files)) this.#fill(/** @type {HTMLDetailsElement} */ (file));
    } else if (button.matches("[data-puts-away]")) {
      button.closest(".job")?.setAttribute("hidden", "");
    } else if (discard !== undefined) {
      const path = button.closest("details")?.dataset.path ?? "";
      openDialog(`${this.#panel.dataset.discardUrl}?${new URLSearchParams({ path })}`);
    }
  }

  /** @param {string} scope */
  #show(scope) {
    this.#scope = scope;
    void this.load();
  }

  /** A row that stays is never moved, since a comment in it may have the focus. @param {DocumentFragment} drawn */
  #draw(drawn) {
    for (const part of all("[data-part]", drawn)) {
      morph(one(`[data-part="${part.dataset.part}"]`, this.#panel), [...part.childNodes], "innerHTML");
    }
    htmx.process(one('[data-part="note"]', this.#panel));
    /** @type {HTMLDetailsElement[][]} */
    const [oldRows, freshRows] = [all("details", this.#files), all("details", drawn)];
    const paths = new Set(freshRows.map((row) => row.dataset.path));
    const kept = new Map(oldRows.map((row) => [row.dataset.path, row]));
    for (const row of oldRows) if (!paths.has(row.dataset.path)) row.remove();
    let next = this.#files.firstElementChild;
    for (const fresh of freshRows) {
      const row = kept.get(fresh.dataset.path) ?? this.#files.insertBefore(fresh, next);
      if (row !== fresh) {
        next = row.nextElementSibling;
        row.dataset.blobs = fresh.dataset.blobs;
        for (const at of [1, 0]) if (!row.children[at].isEqualNode(fresh.children[at])) row.children[at].replaceWith(fresh.children[at]);
      }
      this.#fill(row);
    }
    this.#comments?.place();
    // A job may begin and end between two drawings of the sidebar, which then has no news of it.
    const told = document.querySelector(`#worktree-${this.#panel.dataset.worktree}[data-busy]`);
    if (!told && this.#panel.querySelector("[data-open-job]")) setTimeout(() => this.load(), 1000);
  }

  /** @param {HTMLDetailsElement} file */
  #fill(file) {
    const { path = "", blobs } = file.dataset;
    const split = this.#panel.hasAttribute("data-wide") ? "1" : "";
    const url = blobs ? `${this.#panel.dataset.diff}?${blobs}&${new URLSearchParams({ path, split })}` : "";
    if (!file.open || (file.dataset.shown ?? "") === url) return;
    file.dataset.shown = url;
    this.#diffs = this.#diffs.then(async () => {
      if (file.dataset.shown !== url || !file.isConnected) return;
      const diff = url ? await fetched(url) : parse("");
      if (!diff || diff.querySelector("[data-failed]")) delete file.dataset.shown;
      file.dataset.drawn = blobs;
      const focused = document.activeElement;
      for (const old of [...file.children].slice(2)) old.remove();
      file.append(diff ?? unreachable());
      this.#comments?.place(focused);
    });
  }
}
