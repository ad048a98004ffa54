/** The page that starts a chat. The chat, and its worktree if wanted, are made by the first Send. */
import { call, complaintOf, newId } from "./api.js";
import { Composer } from "./composer.js";
import { isBlank } from "./core/drafts.js";
import { all, one, parse, word } from "./dom.js";
import { pendingRows } from "./pending.js";
import { drafts, gate, outbox } from "./state.js";

/** @import { Owner } from "./core/outbox.js" */
/** @import { Link } from "./link.js" */

const KEY = "new";
const NAME_WORDS = 5;
const WARM_AFTER = 150;
const WARM_EVERY = 5000;
const CHECKOUT_PATIENCE = 75_000; // the server waits a minute, and then says that it is still at work

export class NewChatView {
  #go;
  #link;
  #warmTimer = 0;
  #warmed = { choice: "", at: 0 };
  /** Kept across failures, so that trying again makes no second worktree or chat. @type {Map<string, string>} */
  #opIds = new Map();
  /** By the choices they were made with. @type {Map<string, Promise<Owner>>} */
  #creations = new Map();
  /** The chat that a prompt has left for, and on what ticket. @type {{chat: string, ticket: number} | null} */
  #begun = null;
  /** The chat that we took the user to. @type {string | null} */
  #following = null;
  #sending = 0;
  /** The word for what is being made. */
  #making = "";
  #progress = one("div", parse('<div class="progress" role="status"></div>'));

  /**
   * @param {HTMLElement} element
   * @param {Link} link
   * @param {(url: string) => void} go
   */
  constructor(element, link, go) {
    this.#link = link;
    this.#go = go;
    this.composer = new Composer(element, KEY, { send: () => this.#send(), scope: () => this.#scope() });
    // Of the pickers too.
    this.composer.form.addEventListener("input", () => this.#warmSoon());
    this.composer.form.after(this.#progress);
    const { agent } = this.composer.form;
    agent.addEventListener("change", () => {
      for (const models of all("[data-of-agent]", element)) models.hidden = models.dataset.ofAgent !== agent.value;
    });
  }

  /** The chat that this page's prompts have left for. */
  get chat() {
    return this.#begun?.chat;
  }

  refresh() {
    this.composer.refresh();
    this.#showProgress();
  }

  #showProgress() {
    const rows = this.chat ? pendingRows(this.chat) : [];
    if (this.#making) {
      const note = parse('<p class="row small dim"><span class="dot working"></span></p>');
      one("p", note).append(word(this.#making));
      rows.push(note);
    }
    // Every key comes here, and a screen reader would say the same words again.
    const shown = rows.map((row) => row.textContent).join("");
    if (shown !== this.#progress.textContent) this.#progress.replaceChildren(...rows);
  }

  /** @param {HTMLElement} next What was typed during the move belongs to the chat just begun. */
  close(next) {
    clearTimeout(this.#warmTimer);
    if (this.#following && next.dataset.chat === this.#following) {
      drafts.giveBack(this.#following, drafts.take(KEY, drafts.text(KEY)));
    }
  }

  async #send() {
    const ticket = gate.ticket();
    const { waits } = this.composer;
    const blank = !waits.length && isBlank({ text: drafts.text(KEY), attachments: drafts.attachments(KEY) });
    if (ticket === null || blank) return;
    // After any move, even one that came to nothing, this page stands for a new chat again.
    if (this.#begun && this.#begun.ticket !== ticket) this.#startAfresh();
    this.#sending += 1;
    await outbox.send(
      KEY,
      async () => (await Promise.all([this.#chat(), ...waits]))[0],
      ({ chat }) => {
        this.#begun = { chat, ticket };
        this.#showProgress();
      },
    );
    this.#sending -= 1;
    if (this.#sending || !this.#begun || !gate.admits(this.#begun.ticket)) return;
    this.#following = this.#begun.chat;
    this.#go(`/chats/${this.#following}`);
  }

  #warmSoon() {
    this.#warmTimer ||= setTimeout(() => this.#warm(), WARM_AFTER);
  }

  /** Has the agent start, for the chat that Send will make. */
  #warm() {
    this.#warmTimer = 0;
    const { place, agent, permission_mode: mode } = this.composer.form;
    const [kind, worktree] = place.value.split(":");
    const choice = `${worktree} ${agent.value} ${mode.value}`;
    const recently = choice === this.#warmed.choice && performance.now() - this.#warmed.at < WARM_EVERY;
    if (kind !== "worktree" || recently || this.#sending || this.#begun || !drafts.text(KEY)) return;
    const sent = this.#link.send({ type: "warm", worktree, agent: agent.value, mode: mode.value });
    if (sent) this.#warmed = { choice, at: performance.now() };
    else this.#warmSoon();
  }

  #startAfresh() {
    this.#opIds.clear();
    this.#creations.clear();
    this.#begun = this.#following = null;
  }

  #scope() {
    const { place, agent } = this.composer.form;
    // A worktree that is yet to be made will have the files of the repository's first.
    return { worktree: place.selectedOptions[0]?.dataset.like ?? place.value.split(":")[1], agent: agent.value };
  }

  #chat() {
    /** @type {HTMLSelectElement[]} */
    const picked = all("select:not([hidden])", this.composer.form);
    const { place, ...options } = Object.fromEntries(picked.filter((p) => p.value).map((p) => [p.name, p.value]));
    const choices = JSON.stringify([place, options]);
    const creation =
      this.#creations.get(choices) ??
      this.#create(place, options).catch((error) => {
        this.#creations.delete(choices);
        throw complaintOf(error);
      });
    this.#creations.set(choices, creation);
    return creation;
  }

  /**
   * @param {string} place
   * @param {object} options
   * @returns {Promise<Owner>}
   */
  async #create(place, options) {
    const [kind, id] = place.split(":");
    let worktree = id;
    if (kind === "repository") {
      const name = drafts.text(KEY).trim().split(/\s+/, NAME_WORDS).join(" ").slice(0, 60) || "chat";
      const patience = AbortSignal.timeout(CHECKOUT_PATIENCE);
      worktree = (await this.#postOnce("makingWorktree", `/api/v1/repos/${id}/worktrees`, { name }, patience)).id;
    }
    const chat = await this.#postOnce("makingChat", "/api/v1/chats", { worktree, ...options });
    return { chat: chat.id, epoch: chat.epoch };
  }

  /**
   * @param {string} making The word to show meanwhile.
   * @param {string} url
   * @param {object} body
   * @param {AbortSignal} [signal]
   */
  async #postOnce(making, url, body, signal) {
    const request = JSON.stringify([url, body]);
    const opId = this.#opIds.get(request) ?? newId();
    this.#opIds.set(request, opId);
    this.#making = making;
    this.#showProgress();
    try {
      return await call("POST", url, { ...body, op_id: opId }, signal);
    } catch (error) {
      if (complaintOf(error).code === "worktree_failed") this.#opIds.delete(request);
      throw error;
    } finally {
      this.#making = "";
      this.#showProgress();
    }
  }
}
