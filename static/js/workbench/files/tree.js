/** The tree of a worktree. The server draws each folder's entries when that is opened. */
import { complaintOf } from "../../lib/api.js";
import { all } from "../../lib/dom.js";
import { addressOf, drawn } from "./asking.js";

const ITEM = '[role="treeitem"]';

export class Tree {
  #root;
  #worktree;
  #events;
  /** Some may be inside a closed one. @type {Set<string>} */
  #open;
  #selected = "";
  #isToBeShown = false;
  /** How many entries the user has asked to see, where that is more than at first. @type {Map<string, number>} */
  #lengths = new Map();
  /** The latest read of each folder. @type {WeakMap<HTMLElement, object>} */
  #reads = new WeakMap();

  /**
   * @param {HTMLElement} root
   * @param {string} worktree
   * @param {string[]} open
   * @param {{open(path: string): unknown, trouble(words: string): void}} events
   */
  constructor(root, worktree, open, events) {
    this.#root = root;
    this.#worktree = worktree;
    this.#events = events;
    this.#open = new Set(open);
    root.dataset.folder = "";
    root.addEventListener("click", ({ target }) => {
      const item = target instanceof Element && target.matches(`${ITEM}, ${ITEM} > .entry`) && target.closest(ITEM);
      if (item instanceof HTMLElement) this.#activate(item);
    });
    root.addEventListener("focusin", ({ target }) => this.#makeTabStop(/** @type {HTMLElement} */ (target)));
    root.addEventListener("keydown", (event) => this.#key(event));
  }

  /** Those in sight, the worktree itself included. */
  openFolders() {
    return this.#lists().map(({ dataset }) => dataset.folder ?? "");
  }

  focus() {
    all('[tabindex="0"]', this.#root)[0]?.focus();
  }

  /** @param {string} path @param {boolean} isFolder */
  reveal(path, isFolder) {
    [this.#selected, this.#isToBeShown] = [path, true];
    const names = path.split("/");
    for (let depth = 1; depth < names.length + Number(isFolder); depth++) this.#open.add(names.slice(0, depth).join("/"));
    this.#dress();
  }

  /** @param {string} path @returns {Promise<boolean>} whether it could be read */
  async load(path) {
    const list = this.#lists().find(({ dataset }) => dataset.folder === path);
    if (!list) return true;
    const read = {};
    this.#reads.set(list, read);
    /** @type {HTMLElement[]} */
    const fresh = [];
    try {
      do {
        const from = fresh.pop()?.dataset.more ?? "";
        fresh.push(...all("li", await drawn(addressOf(this.#worktree, "folder", { path, from }))));
      } while (Number(fresh.at(-1)?.dataset.more) < (this.#lengths.get(path) ?? 0));
    } catch (error) {
      const { code, message } = complaintOf(error);
      if (code === "file_missing") return true; // its parent is about to lose it
      if (code === "no_permission") fresh.splice(0, Infinity, Object.assign(document.createElement("li"), { role: "none", className: "entry warn", textContent: message }));
      else return (this.#events.trouble(message), false);
    }
    if (this.#reads.get(list) === read) this.#fill(list, fresh);
    return true;
  }

  #lists() {
    return [this.#root, ...all("ul", this.#root)];
  }

  /** An entry that stays is never moved, since it may have the focus. @param {HTMLElement} list @param {HTMLElement[]} fresh */
  #fill(list, fresh) {
    const keyOf = (/** @type {HTMLElement} */ item) => `${item.dataset.name} ${item.hasAttribute("aria-expanded")} ${item.ariaDisabled}`;
    const [keys, hadFocus] = [new Set(fresh.map(keyOf)), list.contains(document.activeElement)];
    /** @type {Map<string, HTMLElement>} */
    const kept = new Map();
    for (const old of all(":scope > li", list)) {
      if (old.dataset.name && !old.ariaDisabled && keys.has(keyOf(old))) kept.set(keyOf(old), old);
      else old.remove();
    }
    let next = list.firstElementChild;
    for (const item of fresh) {
      const old = kept.get(keyOf(item));
      if (!old) list.insertBefore(item, next);
      else if (!old.children[0].isEqualNode(item.children[0])) old.children[0].replaceWith(item.children[0]);
      if (old) next = old.nextElementSibling;
      if (!item.matches(ITEM)) continue;
      // Or an open folder would be read out with all that it holds.
      Object.assign(item, { tabIndex: -1, ariaLabel: item.textContent || null });
      if (item.dataset.name) item.dataset.path = [list.dataset.folder, decodeURIComponent(item.dataset.name)].filter(Boolean).join("/");
    }
    this.#dress();
    if (hadFocus && !list.contains(document.activeElement)) this.focus();
  }

  /** Makes the entries agree with what is open and selected. */
  #dress() {
    for (const item of all(ITEM, this.#root)) {
      const { path = "" } = item.dataset;
      const isSelected = Boolean(path) && path === this.#selected;
      if (item.ariaSelected !== String(isSelected)) item.ariaSelected = String(isSelected);
      if (item.ariaExpanded && item.ariaExpanded !== String(this.#open.has(path))) this.#turn(item, path);
      if (!isSelected || !this.#isToBeShown) continue;
      this.#isToBeShown = false;
      this.#makeTabStop(item);
      const from = this.#root.scrollTop;
      item.children[0].scrollIntoView({ block: "nearest" });
      // At the very edge, a folder would show nothing of what it holds.
      if (this.#root.scrollTop !== from) item.children[0].scrollIntoView({ block: "center" });
    }
    if (!this.#root.querySelector('[tabindex="0"]')) this.#makeTabStop(all(ITEM, this.#root)[0]);
  }

  /** @param {HTMLElement} folder @param {string} path */
  #turn(folder, path) {
    folder.ariaExpanded = String(this.#open.has(path));
    if (!this.#open.has(path)) return folder.querySelector("ul")?.remove();
    const list = folder.appendChild(Object.assign(document.createElement("ul"), { role: "group" }));
    list.dataset.folder = path;
    list.style.setProperty("--depth", String(path.split("/").length));
    void this.load(path);
  }

  /** @param {HTMLElement} [item] */
  #makeTabStop(item) {
    if (!item?.matches(ITEM)) return;
    for (const other of all('[tabindex="0"]', this.#root)) other.tabIndex = -1;
    item.tabIndex = 0;
  }

  /** @param {HTMLElement} item */
  #activate(item) {
    const { path = "", more } = item.dataset;
    if (item.ariaDisabled) return;
    if (more) {
      const folder = item.parentElement?.dataset.folder ?? "";
      this.#lengths.set(folder, Number(more) + 1);
      if (item.previousElementSibling instanceof HTMLElement) item.previousElementSibling.focus({ preventScroll: true });
      return void this.load(folder);
    }
    if (!item.ariaExpanded) return void this.#events.open(path);
    if (!this.#open.delete(path)) this.#open.add(path);
    this.#dress();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const [items, item] = [all(ITEM, this.#root), /** @type {HTMLElement} */ (event.target)];
    const at = items.indexOf(item);
    if (at < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
    const { key } = event;
    const turns = item.ariaExpanded === { ArrowRight: "false", ArrowLeft: "true" }[key];
    const moves = { ArrowDown: items[at + 1], ArrowUp: items[at - 1], Home: items[0], End: items.at(-1), ArrowRight: all(ITEM, item)[0], ArrowLeft: item.parentElement?.closest(ITEM) };
    const onward = [...items.slice(at + 1), ...items.slice(0, at)];
    const next = new Map(Object.entries(moves)).get(key) ?? (key.length === 1 && onward.find((each) => each.ariaLabel?.toLowerCase().startsWith(key.toLowerCase())));
    if (turns || key === "Enter" || key === " ") {
      this.#activate(item);
    } else if (next instanceof HTMLElement) {
      next.focus({ preventScroll: true });
      next.children[0].scrollIntoView({ block: "nearest" });
    } else if (!(key in moves)) {
      return;
    }
    event.preventDefault();
  }
}
