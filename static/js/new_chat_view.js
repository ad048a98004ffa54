/** The page that starts a chat. The chat, and its worktree if wanted, are made by the first Send. */
import { call, complaintOf, newId } from "./api.js";
import { Composer } from "./composer.js";
import { isBlank } from "./core/drafts.js";
import { drafts, gate, outbox } from "./state.js";

/** @import { Owner } from "./core/outbox.js" */

const KEY = "new";
const NAME_WORDS = 5;

export class NewChatView {
  #go;
  /** Kept across failures, so that trying again makes no second worktree or chat. @type {Map<string, string>} */
  #opIds = new Map();
  /** By the choices they were made with. @type {Map<string, Promise<Owner>>} */
  #creations = new Map();
  /** @type {string | null} */
  #sentTo = null;
  #sending = 0;

  /**
   * @param {HTMLElement} element
   * @param {(url: string) => void} go
   */
  constructor(element, go) {
    this.#go = go;
    this.composer = new Composer(element, KEY, { send: () => this.#send(), scope: () => this.#scope() });
  }

  refresh() {
    this.composer.refresh();
  }

  /** @param {HTMLElement} next What was typed during the move belongs to the chat just begun. */
  close(next) {
    if (this.#sentTo && next.dataset.chat === this.#sentTo) {
      drafts.giveBack(this.#sentTo, drafts.take(KEY, drafts.text(KEY)));
    }
  }

  async #send() {
    const ticket = gate.ticket();
    const { waits } = this.composer;
    if (!waits.length && isBlank({ text: drafts.text(KEY), attachments: drafts.attachments(KEY) })) return;
    this.#sending += 1;
    const owner = await outbox.send(KEY, async () => (await Promise.all([this.#chat(), ...waits]))[0]);
    this.#sending -= 1;
    this.#sentTo = owner?.chat ?? this.#sentTo;
    const stillHere = ticket !== null && gate.admits(ticket);
    if (this.#sentTo && !this.#sending && stillHere) this.#go(`/chats/${this.#sentTo}`);
  }

  #scope() {
    const { place, agent } = this.composer.form;
    // A worktree that is yet to be made will have the files of the repository's first.
    return { worktree: place.selectedOptions[0]?.dataset.like ?? place.value.split(":")[1], agent: agent.value };
  }

  #chat() {
    const { place, agent, permission_mode } = Object.fromEntries(new FormData(this.composer.form));
    const choices = JSON.stringify([place, agent, permission_mode]);
    const creation =
      this.#creations.get(choices) ??
      this.#create(String(place), { agent, permission_mode }).catch((error) => {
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
      worktree = (await this.#postOnce(`/api/v1/repos/${id}/worktrees`, { name })).id;
    }
    const chat = await this.#postOnce("/api/v1/chats", { worktree, ...options });
    return { chat: chat.id, epoch: chat.epoch };
  }

  /**
   * @param {string} url
   * @param {object} body
   */
  async #postOnce(url, body) {
    const request = JSON.stringify([url, body]);
    const opId = this.#opIds.get(request) ?? newId();
    this.#opIds.set(request, opId);
    try {
      return await call("POST", url, { ...body, op_id: opId });
    } catch (error) {
      if (complaintOf(error).code === "worktree_failed") this.#opIds.delete(request);
      throw error;
    }
  }
}
