/** Comments on lines of a diff. They stay in this browser until they go to their chat as one message. */
import { newId } from "./api.js";
import { act, mayGo } from "./controls.js";
import { all, one, word } from "./dom.js";
import { shelf } from "./state.js";

/** @typedef {{path: string, line: number, removed: boolean, code: string, text: string}} Comment */

/** @type {import("./core/shelf.js").Shelf<{opId: string, comments: Comment[]}>} */
const unsent = shelf("comments", 100, ({ comments }) => comments.every((/** @type {Comment} */ c) => typeof c.text === "string"));

export class Comments {
  #panel;
  #owner;
  #chat;
  #send;
  /** @type {Map<Comment, HTMLElement>} */
  #cards = new Map();
  /** The same until a comment changes, so that pressing Send again after a lost answer sends nothing twice. */
  #opId;

  /**
   * @param {HTMLElement} panel
   * @param {() => import("./core/outbox.js").Owner} owner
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
      const lines = file ? all(comment.removed ? ".line.del" : ".line.new", file) : [];
      const distance = (/** @type {HTMLElement} */ line) => Math.abs(Number(line.dataset.line) - comment.line);
      const line = lines.filter((each) => codeOf(each) === comment.code).sort((a, b) => distance(a) - distance(b))[0];
      if (line) comment.line = Number(line.dataset.line);
      const label = word("commentOn", { line: comment.line });
      one(".clip", card).textContent = line ? label : `${comment.path} · ${label}`;
      // Side by side, a card goes under the whole row.
      const after = line?.matches(".split > .old") ? line.nextElementSibling : line;
      const parent = after?.parentElement ?? one("[data-strays]", this.#panel);
      if (card.parentElement === parent) continue;
      if (after) after.after(card);
      else parent.append(card);
      if (card.contains(focused)) one("textarea", card).focus();
    }
    for (const file of files.values()) file.querySelector(".line button")?.setAttribute("tabindex", "0");
    this.#count();
  }

  /** @param {HTMLElement} line */
  #begin(line) {
    const path = line.closest("details")?.dataset.path ?? "";
    const place = { path, line: Number(line.dataset.line), removed: line.matches(".del"), code: codeOf(line) };
    const same = [...this.#cards.keys()].find((c) => c.path === path && c.line === place.line && c.removed === place.removed);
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
