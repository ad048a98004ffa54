import { Drafts, isDraft } from "../../static/js/core/drafts.js";
import { WriteGate } from "../../static/js/core/write_gate.js";
import { isPrompt, Outbox } from "../../static/js/core/outbox.js";
import { BoundedStorage } from "../../static/js/core/bounded_storage.js";

/** Lets every promise that can go on do so. */
export const flush = () => new Promise(setImmediate);

export class FakeStorage {
  items = new Map();
  full = false;

  get length() {
    return this.items.size;
  }

  key(index) {
    return [...this.items.keys()][index] ?? null;
  }

  getItem(key) {
    return this.items.get(key) ?? null;
  }

  setItem(key, value) {
    if (this.full) throw new DOMException("Full", "QuotaExceededError");
    this.items.set(key, value);
  }

  removeItem(key) {
    this.items.delete(key);
  }
}

/** Adds to `pending` a call that the test will settle, and returns its promise. */
export function hold(pending, details = {}) {
  const { promise, resolve, reject } = Promise.withResolvers();
  pending.push({ ...details, resolve, reject });
  return promise;
}

let ids = 0;

/** One page's worth of state. Its `requests` and its `questions` to the ledger wait for the test. */
export class Tab {
  gate = new WriteGate();
  requests = [];
  questions = [];
  onRequest = () => {};

  constructor(local = new FakeStorage(), session = new FakeStorage(), id = `tab-${++ids}`) {
    Object.assign(this, { local, session, id });
    this.drafts = new Drafts(new BoundedStorage(() => local, "draft", 9, isDraft), new BoundedStorage(() => session, "draft", 9, isDraft));
    const server = {
      send: (owner, { opId, text, attachments }) => {
        const request = { owner, chat: owner.chat, opId, text, attachments };
        this.onRequest(request);
        return hold(this.requests, request);
      },
      start: (work, { opId, text }) => hold(this.requests, { work, opId, text }),
      knows: (opId) => hold(this.questions, { opId }),
    };
    const store = new BoundedStorage(() => local, "outbox", 200, isPrompt);
    this.outbox = new Outbox({ gate: this.gate, drafts: this.drafts, store, server, tab: id, newId: () => `op-${++ids}` });
  }

  reloaded() {
    return new Tab(this.local, this.session, this.id);
  }

  /** Press Start on the board. */
  start(text, place = "repository:shop") {
    if (text) this.drafts.type("new", text);
    void this.outbox.send("new", { chat: "new", epoch: 0, work: { repository: "shop", body: {}, picks: { place } } });
  }

  /** Press Send, after typing `text` if there is any. */
  send(chat, text, wait) {
    if (text) this.drafts.type(chat, text);
    const owner = { chat, epoch: 0 };
    void this.outbox.send(chat, wait ? () => wait.then(() => owner) : owner);
  }
}

/** The same choices for the same seed (an ordinary linear congruential generator). */
export function chooser(seed) {
  let state = Math.imul(seed, 2654435761);
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return {
    oneIn: (odds) => below(odds) === 0,
    from: (list) => list[below(list.length)],
    outOf: (list) => list.splice(below(list.length), 1)[0],
  };
}
