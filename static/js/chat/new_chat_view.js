/** The page that starts a chat. The chat, and its worktree if wanted, are made by the first Send. */
import { call, complaintOf, newId, Refusal } from "../lib/api.js";
import { Composer } from "./composer.js";
import { picksOnArrival } from "../core/choices.js";
import { all, one, parse, word } from "../lib/dom.js";
import { pendingRows } from "./pending.js";
import { drafts, gate, outbox } from "../lib/state.js";

/** @import { Owner } from "../core/outbox.js" */
/** @import { Link } from "../lib/link.js" */

const KEY = "new";
const NAME_WORDS = 5;
const WARM_AFTER = 150;
const WARM_EVERY = 5000;
const CHECKOUT_PATIENCE = 75_000; // the server waits a minute, and then says that it is still at work

/** @param {HTMLSelectElement} picker */
const idOf = ({ name, dataset }) => [name, dataset.ofAgent].filter(Boolean).join(":");

export class NewChatView {
  #page = new URLSearchParams(location.search).get("worktree") ?? "";
  #closed = false;
  #go;
  #link;
  #warmTimer = 0;
  #warmed = { choice: "", at: 0 };
  /** Kept across failures, so that trying again makes no second chat. @type {Map<string, string>} */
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
   * @param {boolean} asked For this address, which the user has not merely come back to.
   */
  constructor(element, link, go, asked) {
    this.#link = link;
    this.#go = go;
    this.composer = new Composer(element, KEY, { send: () => this.#send(), scope: () => this.#scope() });
    // Of the pickers too.
    this.composer.form.addEventListener("input", () => {
      this.#keepChoices();
      this.#warmSoon();
    });
    this.composer.form.after(this.#progress);
    const { agent } = this.composer.form;
    agent.addEventListener("change", () => {
      for (const models of all("[data-of-agent]", element)) models.hidden = models.dataset.ofAgent !== agent.value;
    });
    this.#restoreChoices(asked);
    this.refresh();
  }

  /** @returns {HTMLSelectElement[]} */
  get #pickers() {
    return all("select", this.composer.form);
  }

  /** @param {boolean} asked */
  #restoreChoices(asked) {
    const choices = drafts.choices(KEY);
    if (!choices) return;
    const picks = picksOnArrival(choices, this.#page, asked);
    for (const picker of this.#pickers) {
      const pick = picks[idOf(picker)];
      if (pick === undefined || pick === picker.value) continue;
      if ([...picker.options].some(({ value }) => value === pick)) picker.value = pick;
      // No other may stand in for one that is gone. The form is not sent until the user has chosen.
      else if (picker.required && !drafts.isEmpty(KEY)) picker.prepend(new Option(word("chooseAgain"), "", true, true));
      picker.dispatchEvent(new Event("change"));
    }
    if (asked && this.#page && this.#page === choices.page) this.#keepChoices();
  }

  /** Even those that were left as they came: on another visit, the page may come with others. */
  #keepChoices() {
    const picks = Object.fromEntries(this.#pickers.map((picker) => [idOf(picker), picker.value]));
    const { making } = drafts.choices(KEY) ?? {};
    const stillWanted = making?.place === picks.place && !drafts.isEmpty(KEY);
    drafts.choose(KEY, { picks, page: this.#page, making: stillWanted ? making : undefined });
  }

  /** The chat that this page's prompts have left for. */
  get chat() {
    return this.#begun?.chat;
  }

  refresh() {
    if (!drafts.isEmpty(KEY) && !drafts.choices(KEY)) this.#keepChoices();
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
    this.#closed = true;
    clearTimeout(this.#warmTimer);
    if (this.#following && next.dataset.chat === this.#following) {
      drafts.giveBack(this.#following, drafts.take(KEY, drafts.text(KEY)));
    }
    if (this.#begun && drafts.isEmpty(KEY)) drafts.choose(KEY, undefined);
  }

  async #send() {
    const ticket = gate.ticket();
    if (ticket === null || drafts.isEmpty(KEY)) return;
    const waits = this.composer.waits();
    this.#keepChoices();
    // After any move, even one that came to nothing, this page stands for a new chat again.
    if (this.#begun && this.#begun.ticket !== ticket) this.#startAfresh();
    this.#sending += 1;
    await outbox.send(
      KEY,
      async () => (await Promise.all([this.#chat(), ...waits]))[0],
      ({ chat }) => {
        this.#begun = { chat, ticket };
        drafts.choose(KEY, undefined);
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
    const worktree = kind === "repository" ? await this.#makeWorktree(id) : id;
    // The prompt can no longer be sent, so its chat would stay empty.
    if (this.#closed) throw new Refusal({ code: "left", message: word("left") });
    const request = JSON.stringify([worktree, options]);
    const opId = this.#opIds.get(request) ?? newId();
    this.#opIds.set(request, opId);
    const chat = await this.#post("makingChat", "/api/v1/chats", { worktree, ...options, op_id: opId });
    return { chat: chat.id, epoch: chat.epoch };
  }

  /**
   * The draft remembers the request, so that sending it again, even after a reload, makes no second worktree.
   * @param {string} repository
   * @returns {Promise<string>}
   */
  async #makeWorktree(repository) {
    const name = drafts.text(KEY).trim().split(/\s+/, NAME_WORDS).join(" ").slice(0, 60) || "chat";
    const making = drafts.choices(KEY)?.making ?? { place: `repository:${repository}`, name, opId: newId() };
    const note = (/** @type {import("../core/choices.js").Making | undefined} */ now) => {
      const choices = drafts.choices(KEY);
      if (choices) drafts.choose(KEY, { ...choices, making: now });
    };
    const isNoted = () => drafts.choices(KEY)?.making?.opId === making.opId;
    note(making);
    try {
      const body = { name: making.name, op_id: making.opId };
      const url = `/api/v1/repos/${repository}/worktrees`;
      const { id } = await this.#post("makingWorktree", url, body, AbortSignal.timeout(CHECKOUT_PATIENCE));
      if (isNoted()) note({ ...making, worktree: id });
      return id;
    } catch (error) {
      if (complaintOf(error).code === "worktree_failed" && isNoted()) note(undefined);
      throw error;
    }
  }

  /**
   * @param {string} making The word to show meanwhile.
   * @param {string} url
   * @param {object} body
   * @param {AbortSignal} [signal]
   */
  async #post(making, url, body, signal) {
    this.#making = making;
    this.#showProgress();
    try {
      return await call("POST", url, body, signal);
    } finally {
      this.#making = "";
      this.#showProgress();
    }
  }
}
