/**
 * Comments on lines of a diff. They stay in this browser until they go to their chat as one message.
 * Each is anchored to a line of one blob, and the server carries it to whichever version is shown.
 */
import { call, newId } from "../lib/api.js";
import { act, mayGo } from "../chat/controls.js";
import { all, one, word } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

/** @typedef {{path: string, line: number, removed: boolean, code: string, text: string, blob?: string}} Comment */

/** @type {import("../core/bounded_storage.js").BoundedStorage<{opId: string, comments: Comment[]}>} */
const unsent = boundedStorage("comments", 100, ({ comments }) => comments.every((/** @type {Comment} */ c) => typeof c.text === "string"));

export class Comments {
  #panel;
  #owner;
  #chat;
  #send;
  /** @type {Map<Comment, HTMLElement>} */
  #cards = new Map();
  /** By query: the line, null if it has changed, or undefined while we ask. @type {Map<string, number | null | undefined>} */
  #carried = new Map();
  /** @type {Map<Comment, HTMLElement | undefined>} */
  #lines = new Map();
  /** The same until a comment changes, so that pressing Send again after a lost answer sends nothing twice. */
  #opId;

  /**
   * @param {HTMLElement} panel
   * @param {() => import("../core/outbox.js").Owner} owner
   */
  constructor(panel, owner) {
    this.#panel = panel;
    this.#owner = owner;
    this.#chat = owner().chat;
    this.#send = one("[data-send-comments]", panel);
    const stored = unsent.get(this.#chat);
    this.#opId = stored?.opId ?? newId();
    for (const comment of stored?.comments ?? []) this.#addCard(comment);
    this.#send.addEventListener("click", () => this.#sendAll());
    panel.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLElement && target.matches(".line button")) this.#begin(/** @type {HTMLElement} */ (target.parentElement));
    });
    panel.addEventListener("keydown", moveAmongLines);
  }

  /** Under its line, wherever that has moved; or at the top, if it is not shown. @param {Element | null} [focused] */
  place(focused = null) {
    const files = new Map(all("details[open]", this.#panel).map((file) => [file.dataset.path, file]));
    for (const [comment, card] of this.#cards) {
      const file = files.get(comment.path);
      const number = file ? this.#numberIn(file, comment) : undefined;
      const line = file && number ? lineAt(file, comment.removed, number) : undefined;
      this.#lines.set(comment, line);
      const label = word(number === null ? "commentOutdated" : "commentOn", { line: number ?? comment.line });
      one(".clip", card).textContent = line ? label : `${comment.path} · ${label}`;
      // Side by side, a card goes under the whole row.
      const after = line?.matches(".split > .old") ? line.nextElementSibling : line;
      const parent = after?.parentElement ?? one("[data-strays]", this.#panel);
      if (card.parentElement === parent) continue;
      const typing = card.contains(focused ?? document.activeElement);
      if (after) after.after(card);
      else parent.append(card);
      if (typing) one("textarea", card).focus();
    }
    for (const file of files.values()) file.querySelector(".line button")?.setAttribute("tabindex", "0");
    this.#count();
  }

  /**
   * @param {HTMLElement} file
   * @param {Comment} comment
   * @returns {number | null | undefined} null if the line has changed, and undefined if that is not known.
   */
  #numberIn(file, comment) {
    const shown = blobOf(file, comment.removed);
    if (!shown) return undefined;
    if (!comment.blob) {
      // One that was stored without a blob is anchored once its own line is seen where it was.
      const line = lineAt(file, comment.removed, comment.line);
      if (!line || codeOf(line) !== comment.code) return undefined;
      comment.blob = shown;
      unsent.set(this.#chat, { opId: this.#opId, comments: this.#written });
    }
    if (comment.blob === shown) return comment.line;
    const query = String(new URLSearchParams({ old: comment.blob, new: shown, line: String(comment.line) }));
    if (!this.#carried.has(query)) void this.#ask(query);
    return this.#carried.get(query);
  }

  /** @param {string} query */
  async #ask(query) {
    this.#carried.set(query, undefined);
    try {
      this.#carried.set(query, (await call("GET", `${this.#panel.dataset.lineUrl}?${query}`)).line);
      this.place();
    } catch {
      this.#carried.delete(query);
    }
  }

  /** @param {HTMLElement} clicked */
  #begin(clicked) {
    const file = /** @type {HTMLElement} */ (clicked.closest("details"));
    const [line, removed] = [Number(clicked.dataset.line), clicked.matches(".del")];
    const place = { path: file.dataset.path ?? "", line, removed, code: codeOf(clicked), blob: blobOf(file, removed) };
    const same = [...this.#lines].find(([, shown]) => shown === lineAt(file, removed, line))?.[0];
    const card = (same && this.#cards.get(same)) ?? this.#addCard({ ...place, text: "" });
    this.place();
    one("textarea", card).focus();
  }

  /** @param {Comment} comment */
  #addCard(comment) {
    const { content } = /** @type {HTMLTemplateElement} */ (one("template", this.#panel));
    const card = one(".comment", document.importNode(content, true));
    /** @type {HTMLTextAreaElement} */
    const field = one("textarea", card);
    field.value = comment.text;
    field.oninput = () => {
      comment.text = field.value;
      this.#changed();
    };
    field.onkeydown = ({ key, ctrlKey, metaKey, shiftKey }) => {
      if (key === "Escape" && !field.value) this.#drop([comment]);
      if (key === "Enter" && (ctrlKey || metaKey) && !shiftKey) this.#send.click();
    };
    one("[data-uncomment]", card).onclick = () => this.#drop([comment]);
    this.#cards.set(comment, card);
    return card;
  }

  get #written() {
    return [...this.#cards.keys()].filter(({ text }) => text.trim());
  }

  async #sendAll() {
    const written = this.#written;
    const comments = structuredClone(written);
    if (!comments.length || !(await mayGo(this.#send))) return;
    const { chat, epoch, viewing } = this.#owner();
    if (!(await act("POST", `/api/v1/chats/${chat}/comments`, { op_id: this.#opId, comments, epoch, viewing }))) return;
    this.#drop(written.filter(({ text }, at) => text === comments[at].text));
  }

  /** @param {Comment[]} comments */
  #drop(comments) {
    for (const comment of comments) {
      this.#cards.get(comment)?.remove();
      this.#cards.delete(comment);
      this.#lines.delete(comment);
    }
    this.#changed();
  }

  #changed() {
    const comments = this.#written;
    this.#opId = newId();
    unsent.set(this.#chat, comments.length ? { opId: this.#opId, comments } : null);
    this.#count();
  }

  #count() {
    const n = this.#written.length;
    this.#send.hidden = !n;
    this.#send.textContent = n === 1 ? word("sendComment") : word("sendComments", { n });
  }
}

/**
 * The version whose lines are on screen.
 * @param {HTMLElement} file
 * @param {boolean} removed
 */
const blobOf = (file, removed) => new URLSearchParams(file.dataset.drawn).get(removed ? "old" : "new") ?? "";

/**
 * @param {HTMLElement} file
 * @param {boolean} removed
 * @param {number} number
 * @returns {HTMLElement | undefined}
 */
const lineAt = (file, removed, number) => all(`.line.${removed ? "del" : "new"}[data-line="${Number(number)}"]`, file)[0];

/** @param {HTMLElement} line */
const codeOf = (line) => line.lastElementChild?.textContent ?? "";

/** A diff is one stop for Tab, and the arrows go from line to line. @param {KeyboardEvent} event */
function moveAmongLines(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const lines = event.target instanceof HTMLButtonElement && event.target.closest(".lines");
  if (!step || !lines) return;
  event.preventDefault();
  const buttons = all(".line button", lines);
  buttons[buttons.indexOf(/** @type {HTMLElement} */ (event.target)) + step]?.focus();
}
