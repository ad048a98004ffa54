/** The composer that starts work. On the board it stays for the next piece; elsewhere it opens the chat. */
import { Composer } from "./composer.js";
import { picksOnArrival } from "../core/choices.js";
import { morph, one } from "../lib/dom.js";
import { pendingRows, startRows } from "./pending.js";
import { Pickers } from "./pickers.js";
import { poll } from "../lib/polling.js";
import { drafts, gate, outbox } from "../lib/state.js";
import { views } from "./views.js";

/** @import { Owner } from "../core/outbox.js" */
/** @import { Link } from "../lib/link.js" */

const KEY = "new";
const WARM_AFTER = 150;
const WARM_EVERY = 5000;
const FETCH_EVERY = 180_000;

export class NewChatView {
  /** The worktree whose page this is. The board has none. */
  #page;
  #go;
  #link;
  #pickers;
  #progress;
  #baseStatus;
  #closing = new AbortController();
  #warmTimer = 0;
  #warmed = { choice: "", at: 0 };
  #shown = { repository: "", at: 0 };
  /** The chat that a prompt has left for, which those after it join. @type {{chat: Promise<Owner | undefined>, ticket: number} | null} */
  #begun = null;
  /** The chat that we took the user to. @type {string | null} */
  #following = null;
  #sending = 0;
  /** Once it is known. @type {string | undefined} */
  chat;

  /**
   * @param {HTMLElement} element
   * @param {Link} link
   * @param {(url: string) => void} go
   * @param {boolean} asked For this address, which the user has not merely come back to.
   */
  constructor(element, link, go, asked) {
    this.#page = element.dataset.newChat ?? "";
    this.#link = link;
    this.#go = go;
    this.#progress = one("[data-progress]", element);
    this.#baseStatus = one("[data-base-status]", element);
    this.#pickers = new Pickers(one("#composer", element));
    this.composer = new Composer(element, KEY, { send: () => this.#send(), scope: () => this.#pickers.scope });
    // Of the pickers too.
    this.composer.form.addEventListener("input", () => {
      this.#keepChoices();
      this.#warmSoon();
      this.#showBase();
    });
    document.addEventListener("heartbeat", () => this.#showBase(), { signal: this.#closing.signal });
    // With nothing typed, what was picked on another page is no reason to leave this one's defaults.
    if (drafts.isEmpty(KEY) && (asked || drafts.choices(KEY)?.page !== this.#page)) drafts.choose(KEY, undefined);
    const choices = drafts.choices(KEY);
    if (choices) this.#pickers.restore(picksOnArrival(choices, this.#page, asked), !drafts.isEmpty(KEY));
    if (choices && this.#page) this.#keepChoices();
    this.refresh();
  }

  /** Even those that were left as they came: on another visit, the page may come with others. */
  #keepChoices() {
    drafts.choose(KEY, { picks: this.#pickers.picks, page: this.#page });
  }

  refresh() {
    const choices = drafts.choices(KEY);
    // Work that has come back brings its own.
    if (choices && choices.page === undefined) this.#pickers.restore(choices.picks, true);
    if (!drafts.isEmpty(KEY) && choices?.page === undefined) this.#keepChoices();
    this.composer.refresh();
    this.#showBase();
    const rows = [...startRows(KEY), ...(this.chat ? pendingRows(this.chat) : [])];
    // Every key comes here, and a screen reader would say the same words again.
    const shown = rows.map((row) => row.textContent).join("");
    if (shown !== this.#progress.textContent) morph(this.#progress, rows.flatMap((row) => [...row.childNodes]), "innerHTML");
  }

  /** How the chosen base stands against its upstream, which is kept fresh while it is in sight. */
  #showBase() {
    const { repository, body } = this.#pickers.work;
    const query = new URLSearchParams({ base: body.base, when_done: body.when_done });
    const url = body.when_done && `/repositories/${repository}/base?${query}`;
    if (url !== this.#baseStatus.dataset.poll) {
      if (url) this.#baseStatus.dataset.poll = url;
      else delete this.#baseStatus.dataset.poll;
      this.#baseStatus.replaceChildren();
      if (url) void poll(this.#baseStatus);
    }
    const recently = repository === this.#shown.repository && Date.now() - this.#shown.at < FETCH_EVERY;
    if (!url || recently || document.hidden) return;
    if (this.#link.send({ type: "showing", repository })) this.#shown = { repository, at: Date.now() };
  }

  /** @param {HTMLElement} next What was typed during the move belongs to the chat just begun. */
  close(next) {
    this.#closing.abort();
    clearTimeout(this.#warmTimer);
    outbox.forgetStarted(KEY);
    if (this.#following && next.dataset.chat === this.#following) {
      drafts.giveBack(this.#following, drafts.take(KEY, drafts.text(KEY)));
    }
    if (this.#begun && drafts.isEmpty(KEY)) drafts.choose(KEY, undefined);
  }

  async #send() {
    const ticket = gate.ticket();
    if (ticket === null || drafts.isEmpty(KEY)) return;
    // After any move, even one that came to nothing, this page stands for a new chat again.
    const joins = this.#page && this.#begun?.ticket === ticket ? this.#begun.chat : null;
    const waits = this.composer.waits();
    this.#sending += 1;
    if (joins) await outbox.send(KEY, async () => (await Promise.all([this.#chatOf(joins), ...waits]))[0]);
    else await this.#start(waits, ticket);
    this.#sending -= 1;
    if (this.#sending || !this.chat || !gate.admits(this.#begun?.ticket ?? -1)) return;
    this.#following = this.chat;
    this.#go(`/chats/${this.chat}`);
  }

  /**
   * @param {Promise<unknown>[]} waits
   * @param {number} ticket
   */
  async #start(waits, ticket) {
    this.#keepChoices();
    this.#pickers.remember();
    outbox.forgetStarted(KEY);
    this.chat = undefined;
    this.#following = null;
    const owner = { chat: KEY, epoch: 0, work: this.#pickers.work };
    const destination = waits.length ? () => Promise.all(waits).then(() => owner) : owner;
    const begun = { chat: outbox.send(KEY, destination, () => drafts.choose(KEY, undefined)), ticket };
    this.#begun = begun;
    const made = await begun.chat;
    if (this.#begun !== begun || !this.#page) return;
    if (made) this.chat = made.chat;
    else this.#begun = null;
  }

  /** @param {Promise<Owner | undefined>} begun */
  async #chatOf(begun) {
    return (await begun) ?? Promise.reject(outbox.complaint(KEY) ?? { code: "firstNotSent" });
  }

  #warmSoon() {
    this.#warmTimer ||= setTimeout(() => this.#warm(), WARM_AFTER);
  }

  /** Has the agent start, for the chat that Send will make. */
  #warm() {
    this.#warmTimer = 0;
    const { worktree, agent, permission_mode: mode } = this.#pickers.work.body;
    const choice = `${worktree} ${agent} ${mode}`;
    const recently = choice === this.#warmed.choice && performance.now() - this.#warmed.at < WARM_EVERY;
    if (!worktree || recently || this.#sending || this.chat || !drafts.text(KEY)) return;
    if (this.#link.send({ type: "warm", worktree, agent, mode })) this.#warmed = { choice, at: performance.now() };
    else this.#warmSoon();
  }
}

views.NewChatView = NewChatView;
