/** The Changes panel. The server draws the list, and each file's diff when that is opened. */
import { Refusal, call } from "../lib/api.js";
import { ChangedFiles, detailsOf, fileOf } from "./changed_files.js";
import { Comments } from "./comments.js";
import { LineChooser } from "./diff_lines.js";
import { openDialog } from "../lib/dialogs.js";
import { all, morph, one, parse, word } from "../lib/dom.js";
import { offerOpening } from "./open_in_files.js";
import { fetched } from "./panels.js";
import { unreachable } from "./side.js";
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
    this.#files = new ChangedFiles(panel);
    const operated = "operated" in panel.dataset;
    this.#comments = owner && operated ? new Comments(panel, owner) : null;
    new LineChooser(panel, (lines, how) => this.#comments?.begin(lines, how));
    if (operated) offerOpening(panel, () => !["base", "uncommitted"].includes(this.#scope));
    panel.toggleAttribute("data-wide", Boolean(choices.get("split")));
    panel.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest("button");
      if (button) this.#pressed(button);
    });
    panel.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && this.#show(target.value));
    panel.addEventListener("toggle", ({ target }) => target instanceof Element && target.matches(".file > *") && this.#fill(fileOf(target)), true);
    for (const type of ["load", "error"]) {
      panel.addEventListener(type, ({ target }) => target instanceof HTMLImageElement && describe(target, type === "load"), true);
    }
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
    const { split, discard, more } = button.dataset;
    if (split !== undefined) {
      choices.set("split", this.#panel.toggleAttribute("data-wide") || null);
      for (const file of this.#files.rows) this.#fill(file);
    } else if (more) {
      void this.#reveal(button);
    } else if (button.matches("[data-puts-away]")) {
      button.closest(".job")?.setAttribute("hidden", "");
    } else if (discard !== undefined) {
      const path = fileOf(button).dataset.path ?? "";
      openDialog(`${this.#panel.dataset.discardUrl}?${new URLSearchParams({ path })}`);
    }
  }

  /** @param {string} scope */
  #show(scope) {
    this.#scope = scope;
    void this.load();
  }

  /** @param {DocumentFragment} drawn */
  #draw(drawn) {
    for (const part of all("[data-part]", drawn)) {
      morph(one(`[data-part="${part.dataset.part}"]`, this.#panel), [...part.childNodes], "innerHTML");
    }
    htmx.process(one('[data-part="note"]', this.#panel));
    this.#files.draw(all(".file", drawn));
    for (const file of this.#files.rows) this.#fill(file);
    this.#comments?.place();
    // A job may begin and end between two drawings of the sidebar, which then has no news of it.
    const told = document.querySelector(`#worktree-${this.#panel.dataset.worktree}[data-busy]`);
    if (!told && this.#panel.querySelector("[data-open-job]")) setTimeout(() => this.load(), 1000);
  }

  /** @param {HTMLElement} file */
  #fill(file) {
    const { path = "", blobs } = file.dataset;
    const split = this.#panel.hasAttribute("data-wide") ? "1" : "";
    const url = blobs ? `${this.#panel.dataset.diff}?${blobs}&${new URLSearchParams({ path, split })}` : "";
    if (!detailsOf(file).open || (file.dataset.shown ?? "") === url) return;
    file.dataset.shown = url;
    this.#diffs = this.#diffs.then(async () => {
      if (file.dataset.shown !== url || !file.isConnected) return;
      const diff = url ? await fetched(url) : parse("");
      if (!diff || diff.querySelector("[data-failed]")) delete file.dataset.shown;
      file.dataset.drawn = blobs;
      const focused = document.activeElement;
      for (const old of [...detailsOf(file).children].slice(1)) old.remove();
      detailsOf(file).append(diff ?? unreachable());
      file.querySelector(".line button")?.setAttribute("tabindex", "0");
      file.dispatchEvent(new Event("filled"));
      this.#comments?.place(focused);
    });
  }

  /** Puts some of a gap's lines in its place. @param {HTMLElement} button */
  async #reveal(button) {
    const [file, gap] = [fileOf(button), /** @type {HTMLElement} */ (button.parentElement)];
    const query = new URLSearchParams({ path: file.dataset.path ?? "", split: gap.matches(".split > *") ? "1" : "" });
    const drawn = await fetched(`${this.#panel.dataset.moreUrl}?${file.dataset.drawn}&${button.dataset.more}&${query}`);
    if (!gap.isConnected) return;
    if (!drawn || drawn.querySelector("[data-failed]")) return void (one(".clip", gap).textContent = (drawn ?? unreachable()).textContent);
    const hadFocus = gap.contains(document.activeElement);
    const next = drawn.querySelector(`.gap .${button.classList[1]}`) ?? drawn.querySelector(".gap .whole") ?? drawn.querySelector(".line button");
    gap.replaceWith(drawn);
    if (hadFocus && next instanceof HTMLElement) next.focus({ preventScroll: true });
    this.#comments?.place();
  }
}

/**
 * Its size, or why it is not there.
 * @param {HTMLImageElement} image
 * @param {boolean} loaded
 */
async function describe(image, loaded) {
  const size = image.closest("figure")?.querySelector("[data-size]");
  if (!size) return;
  if (loaded) return void (size.textContent = `· ${image.naturalWidth} × ${image.naturalHeight}`);
  const failure = await call("GET", image.src).catch((error) => error);
  image.replaceWith(Object.assign(unreachable(), { textContent: failure instanceof Refusal ? failure.message : word("brokenImage") }));
}
