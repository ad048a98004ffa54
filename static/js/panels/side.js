/**
 * The column beside a chat: at most one panel, above the terminals. What is open stays so between
 * chats. Where the column covers the chat, it shows one thing at a time, and never opens unasked.
 *
 * Each element in it with `data-module="workbench/files"` is a part. When it is first shown, that
 * module is imported, the stylesheets that it exports as `styles` are loaded, and its default
 * export is made, once for the view: `new Part(element, side)`.
 *
 * A button with `data-side="ID"` shows or hides a part, and one with `data-side-show="ID"` shows it.
 * `OPENED_BY` in `on_demand.js` lists the events that show one.
 */
import { all, one, word } from "../lib/dom.js";
import { orSayIncomplete } from "../shell/on_demand.js";
import { ROOMY, earlyKeys, openDock, openPanel } from "./panels.js";
import { makeResizable } from "./sizes.js";

/**
 * @typedef {object} Part
 * @property {(detail?: any) => unknown} [shown] It has come into sight, or was asked for again. `detail`
 *   is that of the event that asked, `{}` for a button, and undefined if it was only left open.
 * @property {() => unknown} [hidden]
 * @property {() => unknown} [follow] The socket has brought news. It comes often, and only while shown.
 * @property {() => unknown} [close] The view is going. `side.signal` aborts then too.
 */

const DOCK = "terminals";
/** @type {Map<string, Promise<unknown>>} */
const stylesheets = new Map();

export class Side {
  #element;
  #closing = new AbortController();
  /** @type {Map<HTMLElement, Promise<Part | undefined>>} */
  #parts = new Map();
  /** @type {Set<HTMLElement>} */
  #inSight = new Set();
  #panel = "";
  #dock = false;
  /** What had the focus when a part was last asked for. @type {Element | null} */
  askedFrom = null;

  /**
   * @param {HTMLElement} view
   * @param {(() => import("../core/outbox.js").Owner) | null} owner The view's chat, if it has one.
   * @param {boolean} restores What was left open.
   */
  constructor(view, owner, restores) {
    const element = (this.#element = one("#side", view));
    this.view = view;
    this.owner = owner;
    this.worktree = element.dataset.worktree ?? "";
    this.signal = this.#closing.signal;
    element.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest("button");
      if (button) this.#pressed(button);
    });
    one('[role="tablist"]', element).addEventListener("keydown", (event) => this.#moveAmongTabs(event));
    ROOMY.addEventListener("change", () => this.#draw(), { signal: this.signal });
    makeResizable(element);
    if (!restores) return;
    this.#panel = this.#find(openPanel.get("open"))?.id ?? "";
    this.#dock = Boolean(openDock.get("open") && this.#find(DOCK));
    this.#draw();
  }

  /**
   * @param {string} id
   * @param {unknown} [detail]
   */
  show(id, detail = {}) {
    const part = this.#find(id);
    if (!part) return;
    if (!ROOMY.matches) this.#choose(id === DOCK ? this.#panel : DOCK, false);
    this.#choose(id, true);
    this.#draw(part, detail);
    this.askedFrom = document.activeElement;
  }

  /** @param {string[]} ids */
  hide(...ids) {
    for (const id of ids) this.#choose(id, false);
    this.#draw();
  }

  /** @param {string} id */
  toggle(id) {
    if (this.#find(id)?.hidden) this.show(id);
    else this.hide(id);
  }

  follow() {
    // The header may just have been drawn again.
    this.view.querySelector("#terminal-button")?.setAttribute("aria-expanded", String(this.#find(DOCK)?.hidden === false));
    if (this.#element.hidden) return;
    const [tab, header] = [this.#element.querySelector("#changes-tab .counts"), this.view.querySelector("header .counts")];
    if (tab && tab.textContent !== (header?.textContent ?? "")) tab.replaceChildren(...(header?.cloneNode(true).childNodes ?? []));
    for (const part of this.#inSight) this.#tell(part, (made) => made.follow?.());
  }

  close() {
    this.#closing.abort();
    earlyKeys.blur();
    for (const part of this.#parts.values()) void part.then((made) => made?.close?.());
  }

  /** @param {string | undefined} id */
  #find(id) {
    return all(":scope > [data-module]", this.#element).find((part) => part.id === id);
  }

  /**
   * @param {string} id
   * @param {boolean} open
   */
  #choose(id, open) {
    if (id === DOCK) openDock.set("open", (this.#dock = open) || null);
    else if (open || id === this.#panel) openPanel.set("open", (this.#panel = open ? id : "") || null);
  }

  /** @param {HTMLElement} button */
  #pressed(button) {
    if (button.matches('.side-bar [role="tab"]')) this.show(button.getAttribute("aria-controls") ?? "");
    else if (button.matches("[data-side-close]")) this.hide(this.#panel || DOCK);
    else if (button.matches("[data-side-back]")) this.hide(this.#panel, DOCK);
  }

  /** @param {KeyboardEvent} event */
  #moveAmongTabs(event) {
    const tabs = all('.side-bar [role="tab"]', this.#element);
    const at = tabs.findIndex((tab) => tab === event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    tabs.at(next)?.focus();
    tabs.at(next)?.click();
  }

  /**
   * @param {HTMLElement} [asked]
   * @param {unknown} [detail]
   */
  #draw(asked, detail) {
    const focused = document.activeElement === earlyKeys ? this.#find(DOCK) : document.activeElement;
    const dock = this.#dock && (ROOMY.matches || !this.#panel);
    for (const part of all(":scope > [data-module]", this.#element)) part.hidden = part.id === DOCK ? !dock : part.id !== this.#panel;
    this.#element.hidden = !dock && !this.#panel;
    if (this.#element.hidden) delete this.view.dataset.shows;
    else this.view.dataset.shows = `${this.#panel} ${dock ? DOCK : ""}`.trim();
    const tabs = all('.side-bar [role="tab"]', this.#element);
    const selected = tabs.find((tab) => tab.getAttribute("aria-controls") === this.#panel);
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === selected);
      tab.tabIndex = tab === (selected ?? tabs[0]) ? 0 : -1;
    }
    if (focused && !focused.checkVisibility({ visibilityProperty: true })) this.#refocus(focused.closest(`#${DOCK}`) && ROOMY.matches ? undefined : selected);
    for (const part of all("[data-module]", this.#element)) {
      const [was, is] = [this.#inSight.has(part), !part.closest("[hidden]")];
      if (is) this.#inSight.add(part);
      else this.#inSight.delete(part);
      if (is && (!was || part === asked)) this.#tell(part, (made) => made.shown?.(part === asked ? detail : undefined));
      if (was && !is) this.#tell(part, (made) => made.hidden?.());
    }
    this.follow();
  }

  /** What had the focus has gone out of sight. @param {HTMLElement} [tab] */
  #refocus(tab) {
    if (!this.#element.hidden && (tab || !ROOMY.matches)) return (tab ?? one("[data-side-back]", this.#element)).focus();
    // On a phone, the composer would bring up the keyboard.
    const field = matchMedia("(pointer: coarse)").matches ? null : this.view.querySelector("#composer textarea");
    if (field instanceof HTMLElement) field.focus();
  }

  /**
   * In order, and once the part is there.
   * @param {HTMLElement} part
   * @param {(made: Part) => unknown} news
   */
  #tell(part, news) {
    if (!this.#parts.has(part)) this.#parts.set(part, this.#make(part));
    void this.#parts.get(part)?.then((made) => made && !this.signal.aborted && news(made));
  }

  /** @param {HTMLElement} part @returns {Promise<Part | undefined>} */
  async #make(part) {
    const module = await orSayIncomplete(import(`../${part.dataset.module}.js`));
    await Promise.all((module?.styles ?? []).map(loadStylesheet));
    return module && !this.signal.aborted ? new module.default(part, this) : undefined;
  }
}

export function unreachable() {
  return Object.assign(document.createElement("p"), { className: "small warn", textContent: word("unreachable") });
}

/** @param {string} path Within `static/`, such as "css/files.css". */
export function loadStylesheet(path) {
  if (!stylesheets.has(path)) {
    const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL(`../../${path}`, import.meta.url) });
    stylesheets.set(path, new Promise((resolve) => (link.onload = link.onerror = resolve)));
    document.head.append(link);
  }
  return stylesheets.get(path);
}
