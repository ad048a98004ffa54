/** The tabs of a worktree's terminals. Each terminal is a page of its own, in a frame: see `terminal/page.js`. */
import { visit } from "./addresses.js";
import { call, complaintOf, newId } from "../lib/api.js";
import { all, morph, one } from "../lib/dom.js";
import { ROOMY, earlyKeys, fetched, holdKeys } from "../panels/panels.js";
import { boundedStorage } from "../lib/state.js";

export const styles = ["css/terminal_dock.css"];

/** As the revision, it has the tabs read again at the socket's next news. */
const UNKNOWN = "?";

/** By worktree. @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
const selected = boundedStorage("terminal", 100, (id) => typeof id === "string", () => sessionStorage);

export default class TerminalDock {
  #element;
  #side;
  /** @type {Map<string, HTMLIFrameElement>} */
  #frames = new Map();
  /** @type {string | undefined} */
  #revision;
  #loads = 0;
  #drawnLoad = 0;
  /** How many requests are under way that may select another terminal. */
  #choosing = 0;
  #selection = "";

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.#element = element;
    this.#side = side;
    element.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest("button");
      if (button) void this.#pressed(button);
    });
    element.addEventListener("terminal-selection", (event) => this.#offerSelection(/** @type {CustomEvent} */ (event).detail));
    element.addEventListener("terminal-link", (event) => visit(/** @type {CustomEvent} */ (event).detail));
    element.addEventListener("terminal-ready", ({ target }) => {
      /** @type {HTMLElement} */ (target).dataset.ready = "";
      this.#focus();
    });
    element.addEventListener("terminal-gone", () => this.#load());
    // With no chat there is no news of the worktree.
    document.addEventListener("heartbeat", () => !side.owner && !element.hidden && this.#load(), { signal: side.signal });
  }

  /** @param {{id?: string}} [asked] */
  async shown(asked) {
    if (!asked) return this.#load();
    if (asked.id) selected.set(this.#side.worktree, asked.id);
    await this.#choose(async () => {
      await this.#load();
      if (!asked.id && !this.#tabs().length) await this.#open(true);
    });
  }

  follow() {
    if (this.#revision !== undefined && this.#revision !== this.#revisionNow()) void this.#load();
  }

  #revisionNow() {
    return document.getElementById("terminal-button")?.dataset.revision ?? "";
  }

  #tabs() {
    return all("[data-terminal]", this.#element);
  }

  /** @param {HTMLElement} button */
  async #pressed(button) {
    const id = button.parentElement?.dataset.terminal ?? "";
    if ("new" in button.dataset) await this.#choose(() => this.#open(false));
    else if ("sendSelection" in button.dataset) this.#sendSelection();
    else if ("close" in button.dataset) {
      this.#element.focus();
      await this.#ask("DELETE", `/api/v1/terminals/${id}`, {});
      this.#focus();
    } else if (id) {
      selected.set(this.#side.worktree, id);
      await this.#choose(() => this.#draw());
    }
  }

  /** What is typed meanwhile is kept for the terminal that is selected in the end. @param {() => unknown} select */
  async #choose(select) {
    holdKeys();
    one(".error", this.#element).hidden = true;
    this.#choosing++;
    await select();
    this.#choosing--;
    this.#focus();
  }

  /** @param {boolean} unlessOpen */
  #open(unlessOpen) {
    return this.#ask("POST", `/api/v1/worktrees/${this.#side.worktree}/terminals`, { unless_open: unlessOpen });
  }

  /**
   * @param {"POST" | "DELETE"} method
   * @param {string} url
   * @param {object} body
   */
  async #ask(method, url, body) {
    const error = one(".error", this.#element);
    error.hidden = true;
    try {
      const { id } = await call(method, url, { ...body, op_id: newId() });
      if (method === "POST") selected.set(this.#side.worktree, id);
    } catch (failure) {
      const { code, message } = complaintOf(failure);
      Object.assign(error, { textContent: message, hidden: method === "DELETE" && code === "not_found" });
    }
    await this.#load();
  }

  async #load() {
    const load = ++this.#loads;
    this.#revision = this.#revisionNow();
    const drawn = await fetched(this.#element.dataset.url ?? "");
    if (!drawn) this.#revision = UNKNOWN;
    if (!drawn || load < this.#drawnLoad) return;
    this.#drawnLoad = load;
    const hadFocus = this.#element.contains(document.activeElement) && this.#frames.size > 0;
    morph(one("[data-tabs]", this.#element), [...drawn.childNodes], "innerHTML");
    this.#draw();
    if (!hadFocus) return;
    if (!this.#element.contains(document.activeElement)) {
      this.#element.focus();
      this.#focus();
    }
    if (!this.#frames.size && one(".error", this.#element).hidden) this.#side.hide(this.#element.id);
  }

  #draw() {
    const tabs = this.#tabs();
    const wanted = selected.get(this.#side.worktree);
    const current = tabs.find(({ dataset }) => dataset.terminal === wanted) ?? tabs.findLast(({ dataset }) => dataset.kind === "shell") ?? tabs.at(-1);
    for (const tab of tabs) one("[data-select]", tab).ariaPressed = String(tab.classList.toggle("selected", tab === current));
    const id = current?.dataset.terminal ?? "";
    if (current && !this.#frames.has(id)) {
      const frame = Object.assign(document.createElement("iframe"), { src: current.dataset.url, title: one(".clip", current).textContent });
      this.#frames.set(id, one("[data-frames]", this.#element).appendChild(frame));
      frame.onload = () => {
        if (frame.contentDocument?.getElementById("screen")) return;
        // An error's page would never try again.
        frame.remove();
        this.#frames.delete(id);
        this.#revision = UNKNOWN;
        this.#focus();
      };
    }
    for (const [each, frame] of this.#frames) {
      if (frame.hidden === (each === id)) this.#offerSelection("");
      frame.hidden = each !== id;
      if (tabs.some(({ dataset }) => dataset.terminal === each)) continue;
      frame.remove();
      this.#frames.delete(each);
      this.#offerSelection("");
    }
    current?.scrollIntoView({ block: "nearest", inline: "nearest" });
    one("[data-none]", this.#element).hidden = tabs.length > 0;
  }

  /** Unless the user has gone elsewhere meanwhile. */
  #focus() {
    const frame = [...this.#frames.values()].find((each) => !each.hidden);
    if (this.#choosing || this.#side.signal.aborted) return;
    if (document.activeElement === this.#element) return frame?.focus();
    if (document.activeElement !== earlyKeys) return;
    if (!frame || this.#revision === UNKNOWN || !one(".error", this.#element).hidden) return this.#element.focus();
    if (!("ready" in frame.dataset)) return;
    frame.contentWindow?.dispatchEvent(new CustomEvent("early-keys", { detail: earlyKeys.value }));
    frame.focus();
  }

  /** @param {string} text */
  #offerSelection(text) {
    this.#selection = text.trimEnd();
    one("[data-send-selection]", this.#element).hidden = !this.#selection;
  }

  /** Into the composer, where the user says what to do about it. */
  #sendSelection() {
    /** @type {HTMLTextAreaElement} */
    const field = one("#composer textarea", this.#side.view);
    const longest = (this.#selection.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
    const fence = "`".repeat(longest + 1);
    // An agent would attach any file that an `@` in the output names.
    const quoted = this.#selection.replace(/(?<![\x21-\x7e])@(?!@\s)/g, "\\@");
    field.value += `${/(^|\n)$/.test(field.value) ? "" : "\n"}${fence}\n${quoted}\n${fence}\n`;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    if (!ROOMY.matches) this.#side.hide(this.#element.id);
    field.focus();
  }
}
