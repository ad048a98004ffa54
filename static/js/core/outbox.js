import { after, isBlank, isContent } from "./drafts.js";

/** @import { Content, Drafts } from "./drafts.js" */
/** @import { WriteGate } from "./write_gate.js" */
/** @import { BoundedStorage } from "./bounded_storage.js" */

/**
 * @typedef {{repository: string, body: Record<string, string>, picks: Record<string, string>}} Work
 *   A chat that the prompt itself is to make. Its `chat` is then only the key of its draft.
 * @typedef {{chat: string, epoch: number, viewing?: string, work?: Work}} Owner
 * @typedef {Content & {opId: string, chat: string, order: number, work?: Work}} Prompt
 * @typedef {Prompt & {tab: string, heldAt: number}} Stored
 * @typedef {Prompt & {state: "sending" | "accepted" | "doubtful", hasLeft: boolean, made?: Owner, complaint?: Complaint}} Entry
 * @typedef {{code: string, message?: string}} Complaint
 *
 * @typedef {object} Server All reject when there is no telling what happened.
 * @property {(owner: Owner, prompt: Prompt) => Promise<Complaint | null>} send null: accepted
 * @property {(work: Work, prompt: Prompt) => Promise<Complaint | Owner>} start
 * @property {(opId: string) => Promise<Owner | false>} knows Asks the ledger for its answer, which is a read.
 */

/** A tab that is open renews its hold on its prompts more often than this. */
const ABANDONED_AFTER = 60_000;

/** @param {any} value */
export const isPrompt = (value) =>
  isContent(value) &&
  [value.opId, value.chat, value.tab].every((field) => typeof field === "string") &&
  [value.order, value.heldAt].every(Number.isFinite);

/**
 * Prompts between the composer and the server. Each is in exactly one place: a draft, this outbox
 * or the server. It leaves once, for the chat it was typed for, and is never repeated by us.
 */
export class Outbox {
  #parts;
  /** By op_id. @type {Map<string, Entry>} */
  #entries = new Map();
  /** Prompts still in the composer, waiting for their chat. @type {Set<{key: string, text: string}>} */
  #waiting = new Set();
  /** The last request for each chat; the next waits for it, to keep their order. @type {Map<string, Promise<void>>} */
  #lastRequest = new Map();
  /** @type {Map<string, {order: number, complaint: Complaint | null}>} */
  #complaints = new Map();
  /** When the latest prompt was started. It only rises, and so orders prompts across reloads too. */
  #order = 0;
  #settling = false;
  /** @type {(key: string) => void} */
  onChange = () => {};
  /** A prompt was not sent, and is in the draft under `key`. @type {(key: string) => void} */
  onComplaint = () => {};

  /** @param {{gate: WriteGate, drafts: Drafts, store: BoundedStorage<Stored>, server: Server, tab: string, newId: () => string}} parts */
  constructor(parts) {
    this.#parts = parts;
  }

  /** @param {string} chat */
  entries(chat) {
    return [...this.#entries.values()].filter((entry) => entry.chat === chat);
  }

  /** @param {string} key */
  isWaiting(key) {
    return [...this.#waiting].some((prompt) => prompt.key === key);
  }

  /** Why the latest prompt from this composer was not sent, if it was not. @param {string} key */
  complaint(key) {
    return this.#complaints.get(key)?.complaint ?? null;
  }

  /** The user has deleted the prompt that it was about, or seen to its cause. @param {string} key */
  dropComplaint(key) {
    if (this.complaint(key)) this.#complain(key, this.#order, null);
  }

  /**
   * Send the draft under `key`.
   * @param {string} key
   * @param {Owner | (() => Promise<Owner>)} destination A function if there is something to wait
   *   for first. It rejects with a Complaint.
   * @param {(owner: Owner) => void} [taken] Called as it leaves the composer.
   * @returns {Promise<Owner | undefined>} the chat that it has made, if it has
   */
  async send(key, destination, taken) {
    const { gate, drafts, newId } = this.#parts;
    const ticket = gate.ticket();
    const prompt = { key, text: drafts.text(key) };
    if (ticket === null) return;
    const order = (this.#order = Math.max(Date.now(), this.#order + 1));
    this.#waiting.add(prompt);
    this.#complain(key, order, null);

    let owner;
    try {
      owner = typeof destination === "function" ? await destination() : destination;
    } catch (complaint) {
      return void this.#complain(key, order, /** @type {Complaint} */ (complaint));
    } finally {
      this.#waiting.delete(prompt);
      this.onChange(key);
    }
    if (isBlank({ ...prompt, attachments: drafts.attachments(key) })) return;
    // It waited in the composer, where the user may have changed it, or an earlier one come back.
    const intact = drafts.text(key).startsWith(prompt.text);
    if (!gate.admits(ticket) || !intact) {
      return void this.#complain(key, order, this.complaint(key) ?? { code: intact ? "left" : "edited" });
    }
    // A prompt that joined this wait read the same composer, so its text begins with ours.
    for (const other of this.#waiting) {
      if (other.key === key && other.text.startsWith(prompt.text)) {
        other.text = after(other.text, prompt.text);
      }
    }

    const { text, attachments, opId = newId() } = drafts.take(key, prompt.text);
    /** @type {Entry} */
    const entry = { opId, chat: owner.chat, text, attachments, order, work: owner.work, state: "sending", hasLeft: false };
    this.#entries.set(opId, entry);
    this.#hold(entry);
    this.onChange(owner.chat);
    this.#complain(key, order, null); // an earlier press may have failed during the wait
    taken?.(owner);
    // No piece of work waits for another, so the user may leave at once.
    if (owner.work) await this.#start(owner.work, entry);
    else await this.#inTurn(owner.chat, () => this.#post(owner, entry, ticket));
    return entry.made;
  }

  /** For work that could not go back to its composer. @param {string} opId */
  async startAgain(opId) {
    const entry = this.#entries.get(opId);
    if (entry?.work && entry.complaint) await this.#start(entry.work, entry);
  }

  /** Put such work into its composer after all, ahead of what is there. @param {string} opId */
  takeBack(opId) {
    const entry = this.#entries.get(opId);
    if (!entry?.work || !entry.complaint) return;
    this.#remove(entry);
    this.#parts.drafts.giveBack(entry.chat, entry);
    this.#parts.drafts.choose(entry.chat, { picks: entry.work.picks });
  }

  /** @param {string} key */
  forgetStarted(key) {
    for (const entry of this.entries(key)) if (entry.made) this.#remove(entry);
  }

  /**
   * The server's own drawing of the message is on the page.
   * @param {string} chat
   * @param {string} opId
   */
  confirm(chat, opId) {
    const { drafts } = this.#parts;
    const entry = this.#entries.get(opId);
    if (entry) this.#remove(entry);
    else if (drafts.arrived(chat, opId) && !drafts.text(chat)) this.#complain(chat, this.#order, null);
  }

  /** Take over what a reload or a closed tab left, and ask the ledger about all that is in doubt. */
  async settleDoubts() {
    const { store, tab } = this.#parts;
    for (const opId of store.keys()) {
      const left = store.get(opId);
      if (!left || this.#entries.has(opId)) continue;
      if (left.tab !== tab && Date.now() - left.heldAt < ABANDONED_AFTER) continue;
      this.#entries.set(opId, { ...left, state: "doubtful", hasLeft: true });
      this.onChange(left.chat);
    }
    const unsettled = [...this.#entries.values()].filter((entry) => entry.state !== "accepted");
    for (const entry of unsettled) this.#hold(entry);
    // Questions to a silent server would pile up, and use all of the browser's connections.
    if (this.#settling) return;
    this.#settling = true;
    // Latest first, since each that comes back goes ahead of what is in the composer.
    const doubtful = unsettled.filter((entry) => entry.state === "doubtful");
    for (const entry of doubtful.sort((a, b) => b.order - a.order)) await this.#askLedger(entry);
    this.#settling = false;
  }

  /** @param {Entry} entry */
  #hold({ opId, chat, text, attachments, order, work }) {
    const { store, tab } = this.#parts;
    store.set(opId, { opId, chat, text, attachments, order, work, tab, heldAt: Date.now() });
  }

  /**
   * @param {string} chat
   * @param {() => Promise<void>} request
   */
  async #inTurn(chat, request) {
    const before = this.#lastRequest.get(chat);
    const ours = before ? before.then(request) : request();
    this.#lastRequest.set(chat, ours);
    await ours;
    if (this.#lastRequest.get(chat) === ours) this.#lastRequest.delete(chat);
  }

  /**
   * @param {Owner} owner
   * @param {Entry} entry
   * @param {number} ticket
   */
  async #post(owner, entry, ticket) {
    if (this.#entries.get(entry.opId) !== entry) return;
    if (!this.#parts.gate.admits(ticket)) return this.#giveBack(entry, { code: "left" });
    entry.hasLeft = true;
    try {
      const complaint = await this.#parts.server.send(owner, entry);
      if (complaint) this.#giveBack(entry, complaint);
      else this.#accept(entry);
    } catch {
      await this.#doubt(entry);
    }
  }

  /**
   * @param {Work} work
   * @param {Entry} entry
   */
  async #start(work, entry) {
    Object.assign(entry, { state: "sending", hasLeft: true, complaint: undefined });
    this.onChange(entry.chat);
    const answer = await this.#parts.server.start(work, entry).catch(() => null);
    // It came back, and an earlier request with other choices has arrived since.
    if (!answer || ("code" in answer && answer.code === "op_id_reused")) await this.#doubt(entry);
    else if (!("code" in answer)) this.#accept(entry, answer);
    else if (answer.code === "deleted") this.#remove(entry); // it was started, and has gone since
    else this.#notStarted(entry, answer);
  }

  /**
   * In a composer it would run together with the next piece of work, so it goes only to an empty one.
   * One that may merely be late stays too, so that we go on asking the ledger.
   * @param {Entry} entry
   * @param {Complaint} complaint
   */
  #notStarted(entry, complaint) {
    if (this.#entries.get(entry.opId) !== entry || entry.complaint) return;
    Object.assign(entry, { state: "doubtful", complaint });
    if (complaint.code !== "notReceived" && this.#parts.drafts.isEmpty(entry.chat)) {
      this.takeBack(entry.opId);
      return this.#complain(entry.chat, this.#order, complaint);
    }
    this.onChange(entry.chat);
    this.onComplaint(entry.chat);
  }

  /** @param {Entry} entry */
  async #doubt(entry) {
    entry.state = "doubtful";
    this.onChange(entry.chat);
    await this.#askLedger(entry);
  }

  /** @param {Entry} entry */
  async #askLedger(entry) {
    const known = await this.#parts.server.knows(entry.opId).catch(() => null);
    if (known) return this.#accept(entry, entry.work && known);
    if (known === null || entry.state !== "doubtful") return;
    if (entry.work) this.#notStarted(entry, { code: "notReceived" });
    else this.#giveBack(entry, { code: "notReceived" });
  }

  /**
   * @param {Entry} entry
   * @param {Owner} [made]
   */
  #accept(entry, made) {
    if (this.#entries.get(entry.opId) !== entry) return;
    Object.assign(entry, { state: "accepted", made, complaint: undefined });
    this.#parts.store.set(entry.opId, null);
    this.onChange(entry.chat);
  }

  /**
   * @param {Entry} entry
   * @param {Complaint} complaint
   */
  #giveBack(entry, complaint) {
    if (this.#entries.get(entry.opId) !== entry) return;
    // Those that wait behind it may make no sense without it.
    const behind = this.entries(entry.chat).filter((other) => !other.hasLeft && other.order > entry.order);
    for (const each of [entry, ...behind].reverse()) {
      this.#remove(each);
      // With its op_id, so that a first request that is merely late cannot make a second message.
      this.#parts.drafts.giveBack(each.chat, each);
    }
    this.#complain(entry.chat, entry.order, complaint);
  }

  /** @param {Entry} entry */
  #remove(entry) {
    this.#entries.delete(entry.opId);
    this.#parts.store.set(entry.opId, null);
    this.onChange(entry.chat);
  }

  /**
   * The prompt that was started later wins, in whatever order the answers arrive.
   * @param {string} key
   * @param {number} order
   * @param {Complaint | null} complaint
   */
  #complain(key, order, complaint) {
    const current = this.#complaints.get(key);
    const overtaken = current && current.order > order && (current.complaint || !complaint);
    if (overtaken) return;
    this.#complaints.set(key, { order, complaint });
    this.onChange(key);
    if (complaint) this.onComplaint(key);
  }
}
