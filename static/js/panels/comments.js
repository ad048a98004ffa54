/**
 * Comments on lines of a diff. They stay in this browser until they go to their chat as one message.
 * Each is anchored to lines of one blob, and the server carries it to whichever version is shown.
 */
import { call, newId } from "../lib/api.js";
import { detailsOf, fileOf } from "./changed_files.js";
import { act, mayGo } from "../chat/controls.js";
import { blobOf, codeOf, lineAt, linesBetween } from "./diff_lines.js";
import { all, one, word } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

/**
 * A range that has both removed lines and others counts in the new version, and is quoted as a diff.
 * `gone` then has the first and last removed line, with their blob, only so that they are marked too.
 * @typedef {{path: string, line: number, end_line?: number, removed: boolean, code: string, text: string, blob?: string,
 *   gone?: {blob: string, lines: number[]}}} Comment
 */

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
  /** The lines of each that are on screen. @type {Map<Comment, HTMLElement[]>} */
  #lines = new Map();
  /** The one last begun or opened, which a further line extends. @type {{comment: Comment, from: HTMLElement} | null} */
  #latest = null;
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
  }

  /** Under its lines, wherever those have moved; or at the top, if they are not shown. @param {Element | null} [focused] */
  place(focused = null) {
    const files = new Map(this.#cards.size ? all(".file", this.#panel).map((file) => [file.dataset.path, file]) : []);
    for (const line of [...this.#lines.values()].flat()) line.classList.remove("commented");
    for (const [comment, card] of this.#cards) {
      const found = files.get(comment.path);
      const file = found && detailsOf(found).open ? found : undefined;
      const number = file ? this.#numberIn(file, comment) : undefined;
      const lines = file && number ? linesOf(file, comment, number) : [];
      this.#lines.set(comment, lines);
      for (const line of lines) line.classList.add("commented");
      const [first, more] = [number ?? comment.line, lengthOf(comment)];
      const label = word(`${number === null ? "commentOutdated" : "commentOn"}${more ? "Range" : ""}`, { line: first, end: first + more });
      const line = lines.at(-1);
      one(".clip", card).textContent = line ? label : `${comment.path} · ${label}`;
      one(".hint", card).hidden = lines.length !== 1;
      // Side by side, a card goes under the whole row.
      const after = line?.matches(".split > .old") ? line.nextElementSibling : line;
      const parent = after?.parentElement ?? one("[data-strays]", this.#panel);
      if (card.parentElement === parent && (!after || lineAbove(card) === after)) continue;
      const typing = card.contains(focused ?? document.activeElement);
      if (after) after.after(card);
      else parent.append(card);
      if (typing) one("textarea", card).focus();
    }
    this.#count();
  }

  /**
   * @param {HTMLElement[]} chosen
   * @param {{shift: boolean, touch: boolean}} how
   */
  begin(chosen, { shift, touch }) {
    const latest = this.#latest;
    const isNear = latest && this.#cards.has(latest.comment) && chosen.length === 1 && latest.from.parentElement === chosen[0].parentElement;
    const longer = isNear && (shift || (touch && !latest.comment.text)) && linesBetween(latest.from, chosen[0]);
    const place = placeOf(longer || chosen);
    const ends = linesOf(fileOf(chosen[0]), place, place.line);
    const same = [...this.#lines].find(([, lines]) => lines[0] === ends[0] && lines.at(-1) === ends.at(-1))?.[0];
    const comment = longer ? Object.assign(latest.comment, place) : (same ?? { ...place, text: "" });
    if (!longer) this.#latest = { comment, from: chosen[0] };
    if (longer && comment.text) this.#changed();
    const card = this.#cards.get(comment) ?? this.#addCard(comment);
    this.place();
    one("textarea", card).focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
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
    const query = String(new URLSearchParams({ old: comment.blob, new: shown, line: String(comment.line), end_line: String(comment.end_line ?? 0) }));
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
      if (key === "Escape") this.#lines.get(comment)?.at(-1)?.querySelector("button")?.focus();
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
    const comments = written.map((comment) => ({ ...comment, gone: undefined }));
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
      for (const line of this.#lines.get(comment) ?? []) line.classList.remove("commented");
      this.#lines.delete(comment);
    }
    this.#changed();
    this.place();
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

/** How many lines follow its first. @param {Omit<Comment, "text">} comment */
const lengthOf = ({ line, end_line: end = 0 }) => Math.max(end - line, 0);

/**
 * @param {HTMLElement[]} chosen Lines, and the gaps among them.
 * @returns {Omit<Comment, "text">}
 */
function placeOf(chosen) {
  const file = fileOf(chosen[0]);
  const numbers = (/** @type {string} */ which) => chosen.filter((line) => line.matches(which)).map(({ dataset }) => Number(dataset.line));
  const [kept, gone] = [numbers(".line:not(.del)"), numbers(".del")];
  const [removed, mixed] = [!kept.length, Boolean(kept.length && gone.length)];
  const sign = (/** @type {HTMLElement} */ line) => (!mixed ? "" : line.matches(".del") ? "-" : line.matches(".add") ? "+" : " ");
  const own = removed ? gone : kept;
  return {
    path: file.dataset.path ?? "",
    line: own[0],
    end_line: own.length > 1 ? own.at(-1) : undefined,
    removed,
    code: chosen.map((line) => (line.matches(".gap") ? "⋯" : sign(line) + codeOf(line))).join("\n"),
    blob: blobOf(file, removed),
    gone: mixed ? { blob: blobOf(file, true), lines: [gone[0], gone[gone.length - 1]] } : undefined,
  };
}

/**
 * Those of its lines that are drawn.
 * @param {HTMLElement} file
 * @param {Omit<Comment, "text">} comment
 * @param {number} first Where it begins in this version.
 */
function linesOf(file, comment, first) {
  const { removed, gone } = comment;
  if (!gone && !lengthOf(comment)) return [lineAt(file, removed, first)].filter((line) => line !== null);
  const [goneFrom, goneTo] = gone?.blob === blobOf(file, true) ? gone.lines : [0, 0];
  return all(".line", file).filter((line) => {
    const [number, isRemoved] = [Number(line.dataset.line), line.matches(".del")];
    if (isRemoved !== removed) return isRemoved && number >= goneFrom && number <= goneTo;
    return number >= first && number <= first + lengthOf(comment);
  });
}

/** @param {Element} card */
function lineAbove(card) {
  let above = card.previousElementSibling;
  while (above?.matches(".comment")) above = above.previousElementSibling;
  return above;
}
