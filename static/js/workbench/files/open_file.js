/**
 * The file that is open. What it shows follows from two things: the file as it was last read, and
 * the edit of it that is not saved. Only what the user does here ever replaces that edit's text.
 */
import { call, complaintOf, newId } from "../../lib/api.js";
import { all, one } from "../../lib/dom.js";
import { addressOf, answerAt, drawn } from "./asking.js";
import { Editor, loadAce, unixEnded } from "./editor.js";
import { Elsewhere } from "./elsewhere.js";
import * as unsaved from "./unsaved.js";

/**
 * @typedef {{text: string, version: string, read_only?: string | null}} Stored
 * @typedef {import("./unsaved.js").Edit} Edit
 * @typedef {"tree" | "list" | "text" | "earlier"} From Where a path comes from. The last is for one that was left open.
 */

/** A file that is not there. @type {Stored} */
const NO_FILE = { text: "", version: "" };
const MARKDOWN = /\.(md|markdown|mdx)$/i;
const STEP_BACK = /(?<=\/)(\.|(?!\.\.\/)[^/]+\/\.\.)\//;

export class OpenFile {
  path = "";
  /** A read is due, as the last one got no answer or had to give way. */
  isInDoubt = false;
  #element;
  #worktree;
  #signal;
  #root;
  #pictures;
  #elsewhere;
  /** @type {Editor | undefined} */
  #editor;
  /** Nothing if it cannot be read as text. @type {Stored | undefined} */
  #stored;
  /** @type {Edit | undefined} */
  #edit;
  /** The path whose text the editor has. */
  #inEditor = "";
  #asSource = true;
  /** What the rendered view was drawn from. */
  #rendering = "";
  #readRefusal = "";
  #saveRefusal = "";
  #news = "";
  #isUnkept = false;
  /** @type {Set<string>} */
  #saving = new Set();
  /** Goes up with whatever outdates a read that is under way. */
  #turn = 0;
  #isOpening = false;

  /**
   * @param {HTMLElement} browser
   * @param {string} worktree
   * @param {AbortSignal} signal
   */
  constructor(browser, worktree, signal) {
    const element = (this.#element = one(".opened", browser));
    this.#worktree = worktree;
    this.#signal = signal;
    this.#root = browser.dataset.root ?? "";
    this.#pictures = (browser.dataset.pictures ?? "").split(" ");
    this.#elsewhere = new Elsewhere(browser, this);
    element.addEventListener("click", ({ target }) => this.#do((target instanceof Element && target.closest("button")?.dataset.do) || ""));
    // In the capture phase, since Ace keeps its keys to itself.
    const saveAtKey = (/** @type {KeyboardEvent} */ event) => {
      const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "");
      if (!(event.ctrlKey || event.metaKey) || event.altKey || letter.toLowerCase() !== "s") return;
      event.preventDefault();
      this.#do("save");
    };
    browser.addEventListener("keydown", saveAtKey, true);
    unsaved.onChange((key) => key?.join() === this.#key.join() && this.#followOtherTab(), signal);
    addEventListener("focus", () => this.#followOtherTab(), { signal });
    signal.addEventListener("abort", () => {
      this.#turn++;
      // Later, so that others can still ask for the line.
      queueMicrotask(() => this.#editor?.destroy());
    });
  }

  get line() {
    return this.#asSource && this.#inEditor === this.path ? (this.#editor?.line ?? 0) : 0;
  }

  /** @returns {import("./unsaved.js").Key} */
  get #key() {
    return [this.#worktree, this.path];
  }

  get #isPicture() {
    return this.#pictures.some((ending) => this.path.toLowerCase().endsWith(ending));
  }

  /** @param {string} path */
  #url(path) {
    return `/api/v1/worktrees/${this.#worktree}/file?${new URLSearchParams({ path })}`;
  }

  /**
   * @param {string} path
   * @param {number} line
   * @param {From} from
   * @returns {Promise<string>} the code of a refusal, "overtaken", or nothing
   */
  async open(path, line, from) {
    // The host says which file that is, but not which folder.
    while (path.endsWith("/") && STEP_BACK.test(path)) path = path.replace(STEP_BACK, "");
    path = (path.startsWith(`${this.#root}/`) ? path.slice(this.#root.length + 1) : path).replace(/^(\.\/)+|(?<=.)\/+$/g, "");
    if (path !== this.path) this.#begin(path);
    this.#isOpening = true;
    const outcome = await this.#read();
    if (outcome === "overtaken") return outcome;
    this.#isOpening = false;
    this.#asSource = Boolean(line || this.#edit) || !(this.#isPicture || MARKDOWN.test(this.path));
    this.#draw();
    if (one(".source", this.#element).hidden) return outcome;
    if (line) this.#editor?.goTo(line, from !== "earlier");
    this.#elsewhere.draw();
    // On a phone that would bring up the keyboard, and in the tree the user may be moving on.
    const keepsFocus = from === "earlier" || (from === "tree" && document.activeElement?.closest(".tree")?.checkVisibility());
    if (!keepsFocus && matchMedia("(pointer: fine)").matches) this.#editor?.focus();
    return outcome;
  }

  close() {
    this.#turn++;
    this.#begin("");
    this.#element.hidden = true;
  }

  /** The file may have changed on its host. */
  async follow() {
    const isBusy = this.#isOpening || this.#saving.has(this.path);
    this.isInDoubt = isBusy;
    if (!this.path || isBusy || (await this.#read()) === "overtaken") return;
    if (this.#isPicture) this.#rendering = "";
    this.#draw();
  }

  /** @param {string} path */
  #begin(path) {
    this.path = path;
    this.#stored = this.#edit = undefined;
    this.#inEditor = this.#rendering = this.#readRefusal = this.#saveRefusal = this.#news = "";
    this.#isUnkept = this.#isOpening = false;
    // No key may reach the last file's text, and no button act on it.
    this.#element.inert = true;
    one(".rendered", this.#element).replaceChildren();
  }

  /** Reads the file and its edit. @returns {Promise<string>} */
  async #read() {
    const turn = ++this.#turn;
    let [stored, path, refusal] = [this.#stored, this.path, { code: "", message: "" }];
    try {
      if (this.#isPicture && !/\.svg$/i.test(path)) return "";
      const [file, ace] = await Promise.allSettled([call("GET", this.#url(path)), loadAce()]);
      if (ace.status === "rejected") throw ace.reason;
      if (turn === this.#turn) this.#editor ??= new Editor(ace.value, one(".source", this.#element), () => this.#edited());
      if (file.status === "rejected") throw file.reason;
      stored = file.value;
      // An edit stays with its own path, even if a link has taken that since.
      if (file.value.path !== path && !(await unsaved.recall([this.#worktree, path]))) path = file.value.path;
    } catch (error) {
      refusal = complaintOf(error);
      if (!refusal.code.endsWith("unreachable")) stored = refusal.code === "file_missing" ? NO_FILE : undefined;
    }
    const edit = await this.#recall(path, stored);
    if (turn !== this.#turn) return "overtaken";
    this.isInDoubt ||= refusal.code.endsWith("unreachable");
    [this.path, this.#stored, this.#edit, this.#readRefusal] = [path, stored, edit, refusal.message];
    return edit ? "" : refusal.code;
  }

  /** @param {string} path @param {Stored | undefined} stored */
  async #recall(path, stored) {
    const [before, kept] = [this.#edit, await unsaved.recall([this.#worktree, path])];
    if (before !== this.#edit) return this.#edit; // the user has typed meanwhile
    if (!stored?.version || kept?.text !== unixEnded(stored.text)) return kept;
    // It was saved after all, though no answer came.
    void unsaved.amend([this.#worktree, path], (edit) => (edit?.text === kept.text ? undefined : edit));
    return undefined;
  }

  async #followOtherTab() {
    const [turn, before] = [this.#turn, this.#edit];
    if (this.#isOpening || !this.path) return;
    const edit = await this.#recall(this.path, this.#stored);
    if (turn !== this.#turn || (!edit && !before)) return;
    if (!edit || edit.version !== this.#stored?.version) return this.follow();
    this.#edit = edit;
    this.#draw();
  }

  #edited() {
    const from = this.#edit ?? (this.#stored && { base: this.#stored.text, version: this.#stored.version });
    if (!this.#editor || !from || this.#inEditor !== this.path) return;
    const { text } = this.#editor;
    const isAsStored = text === unixEnded(from.base) && from.version === this.#stored?.version && !this.#saving.has(this.path);
    if (this.#news === "saved") this.#news = "";
    void this.#keep(isAsStored ? undefined : { ...from, text });
  }

  /** @param {Edit | undefined} edit */
  async #keep(edit) {
    this.#edit = edit;
    this.#draw(true);
    const isUnkept = !(await unsaved.keep(this.#key, edit));
    if (edit !== this.#edit || isUnkept === this.#isUnkept) return;
    this.#isUnkept = isUnkept;
    this.#draw();
  }

  /** @param {string} action */
  #do(action) {
    const [edit, stored] = [this.#edit, this.#stored];
    if (action === "source" || action === "rendered") {
      this.#asSource = action === "source";
      this.#draw();
      return one(`[data-do="${this.#asSource ? "rendered" : "source"}"]`, this.#element).focus();
    }
    if (!edit || this.#saving.has(this.path) || !["save", "discard", "overwrite", "merge"].includes(action)) return;
    this.#saveRefusal = this.#news = "";
    if (action === "save") void this.#save(edit);
    if (action === "discard") void this.#keep(undefined);
    if (action === "overwrite" && stored) void this.#save({ text: edit.text, base: stored.text || edit.base, version: stored.version });
    if (action === "merge" && stored) void this.#merge(edit, stored);
    if (matchMedia("(pointer: fine)").matches) this.#editor?.focus();
  }

  /** @param {Edit} edit */
  async #save(edit) {
    const [key, path] = [this.#key, this.path];
    // The host keeps the file's line endings. These are for a file that has been deleted.
    const text = edit.text.replaceAll("\n", /\r\n?|\n/.exec(edit.base)?.[0] ?? "\n");
    this.#saving.add(path);
    void this.#keep(edit);
    try {
      const { version } = await call("PUT", this.#url(path), { op_id: newId(), text, version: edit.version });
      /** What has been typed since goes on from what was saved. @type {import("./unsaved.js").Change} */
      const settle = (now) => (now?.text === edit.text ? undefined : now?.version === edit.version ? { text: now.text, base: text, version } : now);
      if (path === this.path) [this.#stored, this.#edit, this.#news] = [{ text, version }, settle(this.#edit), "saved"];
      if (path === this.path && !this.#isOpening) this.#turn++;
      await unsaved.amend(key, settle);
    } catch (error) {
      const { code, message } = complaintOf(error);
      if (path === this.path && code !== "file_changed") this.#saveRefusal = message;
    }
    this.#saving.delete(path);
    if (path !== this.path || this.#signal.aborted) return;
    if (!this.#isOpening) this.#draw();
    await this.follow();
  }

  /** @param {Edit} edit @param {Stored} stored */
  async #merge(edit, stored) {
    const { merge } = await import(String(new URL("../../../vendor/diff3.mjs", import.meta.url)));
    if (edit.text !== this.#edit?.text || stored.version !== this.#stored?.version) return;
    const { mine: a, theirs: b } = one('[data-notice="clashed"]', this.#element).dataset;
    const { conflict, result } = merge(...[edit.text, edit.base, stored.text].map((text) => unixEnded(text).split("\n")), { label: { a, b } });
    this.#news = conflict ? "clashed" : "merged";
    void this.#keep({ text: result.join("\n"), base: stored.text, version: stored.version });
    if (conflict) this.#editor?.goTo(result.indexOf(`<<<<<<< ${a}`) + 1, true);
  }

  /** @param {boolean} [isUsersDoing] So that Undo may take it back. */
  #draw(isUsersDoing = false) {
    if (this.#signal.aborted) return;
    const [element, edit, stored, editor] = [this.#element, this.#edit, this.#stored, this.#editor];
    const text = edit?.text ?? (stored?.version ? unixEnded(stored.text) : undefined);
    const hasBoth = text !== undefined && (this.#isPicture || MARKDOWN.test(this.path));
    const isRendered = hasBoth ? !this.#asSource : this.#isPicture;
    const isSaving = this.#saving.has(this.path);
    const isOutdated = Boolean(edit && stored && edit.version !== stored.version) && !isSaving;
    element.hidden = element.inert = false;
    one(".source", element).hidden = isRendered || text === undefined;
    one(".rendered", element).hidden = !isRendered;
    if (editor && text !== undefined) {
      if (this.#inEditor === this.path) editor.replace(text, isUsersDoing);
      else editor.begin(this.path, text);
      editor.readOnly = Boolean(stored?.read_only);
      this.#inEditor = this.path;
    }
    if (isRendered) void this.#render();

    const name = this.path.slice(this.path.lastIndexOf("/") + 1);
    one("h2", element).title = this.path;
    one("[data-folder]", element).textContent = this.path.slice(0, this.path.length - name.length);
    one("[data-file-name]", element).textContent = name;
    const standing = one("[data-standing]", element);
    const words = standing.dataset[`${isSaving ? "saving" : edit ? "unsaved" : this.#news}Words`] ?? "";
    if (standing.textContent !== words) standing.textContent = words;
    const buttons = { source: hasBoth && isRendered, rendered: hasBoth && !isRendered, save: edit && !isOutdated, discard: edit && !isOutdated };
    for (const [action, isShown] of Object.entries(buttons)) one(`.top [data-do="${action}"]`, element).hidden = !isShown;

    const isDeleted = isOutdated && !stored?.version;
    const refusal = this.#saveRefusal || (isDeleted || (isRendered && !hasBoth) ? "" : this.#readRefusal);
    const notices = [isOutdated ? (isDeleted ? "deleted" : "changed") : edit && this.#news, stored?.read_only, edit && this.#isUnkept && "unkept", refusal && "refused"];
    const refused = one('[data-notice="refused"]', element);
    if (refused.textContent !== refusal) refused.textContent = refusal;
    for (const notice of all("[data-notice]", element)) notice.hidden = !notices.includes(notice.dataset.notice);
    this.#elsewhere.draw();
  }

  /** The picture, or the Markdown, as it is saved. */
  async #render() {
    const [view, rendering] = [one(".rendered", this.#element), `${this.path} ${this.#stored?.version}`];
    if (this.#rendering === rendering) return;
    this.#rendering = rendering;
    const shown = await (this.#isPicture ? this.#picture(view.dataset.broken ?? "") : this.#prose()).catch((error) => remark(complaintOf(error).message));
    if (this.#rendering === rendering) view.replaceChildren(shown);
  }

  async #prose() {
    const prose = Object.assign(document.createElement("div"), { className: "prose", dir: "ltr" });
    prose.append(await drawn(addressOf(this.#worktree, "prose", { path: this.path })));
    return prose;
  }

  /** Only ever in an `img`, where an SVG runs no script. @param {string} broken */
  async #picture(broken) {
    const src = addressOf(this.#worktree, "picture", { path: this.path, at: String(Date.now()) });
    const picture = Object.assign(new Image(), { src, alt: this.path });
    // An image does not say why it failed.
    return picture.decode().then(() => picture, () => answerAt(src).then(() => remark(broken)));
  }
}

/** @param {string} textContent */
const remark = (textContent) => Object.assign(document.createElement("p"), { className: "small warn", textContent });
