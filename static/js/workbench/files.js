/** The Files panel: the tree, its filter and the open file. `panels/side.js` says how it is made. */
import { call, complaintOf } from "../lib/api.js";
import { all, one } from "../lib/dom.js";
import { Listbox } from "../lib/listbox.js";
import { boundedStorage } from "../lib/state.js";
import { addressOf, drawn, withoutLine } from "./files/asking.js";
import { OpenFile } from "./files/open_file.js";
import { Tree } from "./files/tree.js";
import * as unsaved from "./files/unsaved.js";

export const styles = ["vendor/ace/ace.css", "css/files.css"];

const LOOK_EVERY = 1500;
/** A proxy may refuse a longer address. */
const LONGEST_QUERY = 3000;
const MOST_STAMPS = 50;

/**
 * Where this tab was, by worktree.
 * @type {import("../core/bounded_storage.js").BoundedStorage<{path: string, line: number, folders: string[]}>}
 */
const places = boundedStorage("files", 20, (place) => Array.isArray(place.folders), () => sessionStorage);

/** @typedef {{path?: string, line?: number | string, folder?: string}} Asked `folder` is that of a terminal which shows the path. */

export default class FilesPanel {
  #element;
  #side;
  /** @type {Promise<Browser | undefined> | undefined} */
  #browser;
  #inSight = false;

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.#element = element;
    this.#side = side;
  }

  /** @param {Asked} [detail] */
  async shown(detail) {
    this.#inSight = true;
    const browser = await (this.#browser ??= this.#draw());
    if (!browser) this.#browser = undefined;
    if (!browser || !this.#inSight) return;
    browser.show(detail);
    // Not if the user has moved on meanwhile, is going along the tabs, or would get a phone's keyboard.
    const from = this.#side.askedFrom;
    const isWanted = from === document.activeElement && from?.role !== "tab" && matchMedia("(pointer: fine)").matches;
    if (detail && !detail.path && isWanted) one("[type=search]", this.#element).focus();
  }

  async hidden() {
    this.#inSight = false;
    (await this.#browser)?.rest();
  }

  async #draw() {
    try {
      const panel = await drawn(addressOf(this.#side.worktree, "panel"));
      if (this.#side.signal.aborted) return undefined;
      this.#element.replaceChildren(panel);
      return new Browser(one(".browser", this.#element), this.#side);
    } catch (error) {
      this.#element.replaceChildren(Object.assign(document.createElement("p"), { className: "small warn trouble", textContent: complaintOf(error).message }));
      return undefined;
    }
  }
}

class Browser {
  #element;
  #worktree;
  #signal;
  #tree;
  #file;
  #filter;
  #found;
  /** Of the open folders and the open file, by path. @type {Map<string, string>} */
  #stamps = new Map();
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  #looking = false;
  /** @type {{path: string, line: number} | undefined} */
  #left;

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, { worktree, signal }) {
    this.#element = element;
    this.#worktree = worktree;
    this.#signal = signal;
    const place = places.get(worktree);
    this.#left = place;
    this.#tree = new Tree(one(".tree", element), worktree, place?.folders ?? [], {
      open: (path) => this.#open(path, 0, "tree"),
      trouble: (words) => this.#tell(words),
    });
    this.#file = new OpenFile(element, worktree, signal);
    const filter = (this.#filter = /** @type {HTMLInputElement} */ (one("[type=search]", element)));
    this.#found = new Listbox(filter, one("#filtered-files", element), ({ dataset }) => dataset.path && this.#open(dataset.path, withoutLine(filter.value).line));
    filter.addEventListener("input", () => this.#showMatches());
    filter.addEventListener("keydown", (event) => this.#keyInFilter(event));
    element.addEventListener("click", ({ target }) => {
      const { dataset } = (target instanceof Element && target.closest("button")) || {};
      if (dataset?.do === "tree") this.#toggleTree();
      if (dataset?.unsavedPath) void this.#open(dataset.unsavedPath);
    });
    unsaved.onChange(() => this.#listUnsaved(), signal);
    void this.#listUnsaved();
    addEventListener("pagehide", () => this.#remember(), { signal });
    signal.addEventListener("abort", () => this.rest());
  }

  /** @param {Asked} [detail] */
  show(detail) {
    if (this.#signal.aborted) return;
    if (detail?.path) void this.#openNamed(detail.path, Number(detail.line) || 0, detail.folder);
    else if (this.#left?.path) void this.#open(this.#left.path, this.#left.line, "earlier");
    this.#left = undefined;
    this.#timer ??= setInterval(() => this.#look(), LOOK_EVERY);
    void this.#look();
  }

  rest() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#remember();
  }

  #remember() {
    const { path, line } = this.#left ?? this.#file;
    places.set(this.#worktree, { path, line, folders: this.#tree.openFolders().slice(0, 100) });
  }

  /**
   * @param {string} path
   * @param {number} [line]
   * @param {import("./files/open_file.js").From} [from]
   */
  async #open(path, line = 0, from = "list") {
    this.#element.dataset.front = "file";
    const outcome = await this.#file.open(path, line, from);
    if (outcome === "overtaken") return;
    if (outcome === "file_missing" && from === "text") return this.#guess(this.#file.path, line);
    const isFolder = outcome === "is_a_folder";
    this.#tree.reveal(this.#file.path, isFolder);
    if (!isFolder) return;
    this.#filter.value = "";
    this.#showMatches();
    this.#showTree();
  }

  /** @param {string} path @param {number} line @param {string} [folder] */
  async #openNamed(path, line, folder) {
    if (!folder || path.startsWith("/")) return this.#open(path, line, "text");
    // The last is for the `a/` and `b/` of a diff.
    const readings = [`${folder}/${path}`, path, path.replace(/^[ab]\//, "")];
    const query = new URLSearchParams(readings.map((each) => ["path", each]));
    const answer = await call("GET", addressOf(this.#worktree, "stamps", query)).catch(() => null);
    if (!this.#signal.aborted) await this.#open(readings.find((_, at) => answer?.stamps[at]) ?? path, line, "text");
  }

  /** A path in some text may lack its first folders. @param {string} tail @param {number} line */
  async #guess(tail, line) {
    const found = await drawn(addressOf(this.#worktree, "names", { q: `/${tail}` })).catch(() => null);
    const paths = all("[data-path]", found ?? new DocumentFragment()).map(({ dataset }) => dataset.path ?? "");
    const fitting = paths.filter((path) => path.endsWith(`/${tail}`));
    if (this.#file.path !== tail || !fitting.length) return;
    if (fitting.length === 1) return void this.#open(fitting[0], line);
    this.#filter.value = `/${tail}${line ? `:${line}` : ""}`;
    this.#showMatches();
    this.#showTree();
    this.#filter.focus();
  }

  #showTree() {
    this.#file.close();
    delete this.#element.dataset.front;
  }

  /** In a narrow panel it takes the file's place, and in a wide one it stands beside it. */
  #toggleTree() {
    const isBeside = getComputedStyle(this.#element).flexDirection === "row";
    if (isBeside) return void this.#element.toggleAttribute("data-no-tree");
    delete this.#element.dataset.front;
    this.#tree.focus();
  }

  #showMatches() {
    const q = withoutLine(this.#filter.value).text;
    this.#filter.ariaExpanded = String((one(".tree", this.#element).hidden = Boolean(q)));
    if (q) void this.#found.load(addressOf(this.#worktree, "names", { q }));
    else this.#found.close();
  }

  /** @param {KeyboardEvent} event */
  #keyInFilter(event) {
    if (event.isComposing || this.#found.moveFor(event)) return;
    if (event.key === "Enter") void this.#found.pickSelected();
    if (event.key !== "ArrowDown" || this.#filter.value) return;
    event.preventDefault();
    this.#tree.focus();
  }

  async #listUnsaved() {
    const [list, paths] = [one("[data-unsaved]", this.#element), await unsaved.pathsIn(this.#worktree)];
    if (String(paths) === String(all("button", list).map(({ dataset }) => dataset.unsavedPath))) return;
    const buttons = paths.map((path) => {
      const button = Object.assign(document.createElement("button"), { className: "entry", title: path, textContent: path.split("/").at(-1) });
      button.dataset.unsavedPath = path;
      return button;
    });
    list.replaceChildren(...buttons);
    one(".unsaved", this.#element).hidden = !paths.length;
  }

  /** @param {string} words */
  #tell(words) {
    Object.assign(one("[data-trouble]", this.#element), { textContent: words, hidden: !words });
  }

  /** Reads again whatever has changed on the host, whoever changed it. */
  async #look() {
    if (this.#looking || document.hidden) return;
    this.#looking = true;
    try {
      const folders = this.#tree.openFolders();
      // Nothing else tells that other files are ignored now.
      const changed = await this.#changedAmong([...new Set([...folders, ".gitignore", this.#file.path])]);
      this.#tell("");
      const reads = folders.filter((path) => changed.has(path) || changed.has(".gitignore")).map((path) => this.#tree.load(path));
      if (changed.has(this.#file.path) || this.#file.isInDoubt) await this.#file.follow();
      if ((await Promise.all(reads)).includes(false)) this.#stamps.clear();
    } catch (error) {
      this.#tell(complaintOf(error).message);
      this.#stamps.clear(); // what was read meanwhile may have failed too
    } finally {
      this.#looking = false;
    }
  }

  /** @param {string[]} paths */
  async #changedAmong(paths) {
    /** @type {Map<string, string>} */
    const stamps = new Map();
    while (stamps.size < paths.length) {
      const query = new URLSearchParams();
      for (const path of paths.slice(stamps.size, stamps.size + MOST_STAMPS)) if (String(query).length < LONGEST_QUERY) query.append("path", path);
      const answer = await call("GET", addressOf(this.#worktree, "stamps", query));
      query.getAll("path").forEach((path, at) => stamps.set(path, answer.stamps[at]));
    }
    const changed = new Set(paths.filter((path) => stamps.get(path) !== this.#stamps.get(path)));
    this.#stamps = stamps;
    return changed;
  }
}
