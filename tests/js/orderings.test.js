/** The gate, transitions, drafts and outbox together, with every event in a seeded random order. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { Transitions } from "../../static/js/core/transitions.js";
import { chooser, flush, hold, Tab } from "./support.js";

const CHATS = ["A", "B", "C"];
const SEEDS = 300;
const STEPS = 200;

/** Every prompt is a word of its own that begins with its chat's name. */
const wordsOf = (text) => text.split(/\s+/).filter(Boolean);

class World {
  typed = [];
  /** The server's messages, by op_id. */
  ledger = new Map();
  /** Requests that the page has given up on, and that may still arrive. */
  late = [];
  /** Raised by each click that begins or changes a move, counted apart from the gate's own. */
  closings = 0;
  /** For each word, `closings` when Send was last pressed on it. */
  pressedAt = new Map();

  constructor(seed) {
    this.choose = chooser(seed);
    this.open(new Tab(), "A");
  }

  open(tab, chat) {
    Object.assign(this, { tab, loads: [], waits: [], onScreen: chat, wanted: null });
    tab.onRequest = (request) => this.checkLeaving(request);
    this.moves = new Transitions(tab.gate, chat, {
      load: (target) => hold(this.loads, { target }),
      commit: (target, staged) => {
        assert.deepEqual([target, staged], [this.wanted, this.wanted], "a superseded target appeared");
        [this.onScreen, this.wanted] = [target, null];
      },
      fail: () => (this.wanted = null),
      changed() {},
    });
  }

  type() {
    const word = `${this.onScreen}${this.typed.length}`;
    this.typed.push(word);
    const { drafts } = this.tab;
    drafts.type(this.onScreen, [drafts.text(this.onScreen), word].filter(Boolean).join("\n\n"));
  }

  /** Keys that are typed while another chat loads, in two goes. */
  typeAhead() {
    if (this.wanted === null) return;
    const word = `${this.wanted}${this.typed.length}`;
    this.typed.push(word);
    const { drafts } = this.tab;
    const gap = drafts.text(this.wanted) ? "\n\n" : "";
    drafts.retypeEnd(this.wanted, "", gap + word[0]);
    drafts.retypeEnd(this.wanted, gap + word[0], gap + word);
  }

  /** A rewind offers its message, perhaps twice, and its undo takes it back. */
  rewindAndUndo() {
    const { drafts } = this.tab;
    const prompt = { text: `${this.onScreen}-rewound`, attachments: [] };
    for (let times = this.choose.from([1, 2]); times > 0; times--) drafts.offer(this.onScreen, prompt);
    assert.equal(wordsOf(drafts.text(this.onScreen)).filter((word) => word === prompt.text).length, 1);
    drafts.retract(this.onScreen, prompt);
    assert.ok(!drafts.text(this.onScreen).includes(prompt.text));
  }

  press() {
    const text = this.tab.drafts.text(this.onScreen);
    // Sent with more, a prompt that came back is a new one, which its late request would double.
    const isChanged = (earlier) => earlier.text !== text && wordsOf(text).includes(wordsOf(earlier.text)[0]);
    if ([...this.late, ...this.ledger.values()].some(isChanged)) return;
    if (this.wanted === null) for (const word of wordsOf(text)) this.pressedAt.set(word, this.closings);
    const mustWait = this.wanted === null && (this.waits.length || this.choose.oneIn(3));
    this.tab.send(this.onScreen, "", mustWait && hold(this.waits));
  }

  click() {
    const target = this.choose.from(CHATS);
    if (target !== this.onScreen || this.wanted !== null) this.closings += 1;
    this.wanted = target === this.onScreen ? null : target;
    this.moves.want(target);
  }

  endLoad() {
    const load = this.loads.pop();
    load?.[this.choose.oneIn(4) ? "reject" : "resolve"](load.target);
  }

  endWait() {
    const wait = this.choose.outOf(this.waits);
    wait?.[this.choose.oneIn(5) ? "reject" : "resolve"]({ code: "failed" });
  }

  endRequest() {
    const request = this.choose.outOf(this.tab.requests);
    if (!request) return;
    const fate = this.choose.from(["accepted", "accepted", "refused", "answer lost", "late"]);
    if (fate === "refused" && !this.ledger.has(request.opId)) return request.resolve({ code: "refused" });
    if (fate === "late") this.late.push(request);
    else this.store(request);
    if (fate === "late" || fate === "answer lost") request.reject(new Error());
    else request.resolve(null);
  }

  endLateRequest() {
    const request = this.choose.outOf(this.late);
    if (request && this.choose.oneIn(2)) this.store(request);
  }

  endQuestion() {
    const question = this.choose.outOf(this.tab.questions);
    question?.[this.choose.oneIn(4) ? "reject" : "resolve"](this.ledger.has(question.opId));
  }

  draw(shown = this.onScreen) {
    for (const { chat, opId } of this.ledger.values()) if (chat === shown) this.tab.outbox.confirm(chat, opId);
  }

  tick() {
    void this.tab.outbox.settleDoubts();
  }

  reload() {
    this.late.push(...this.tab.requests);
    this.closings += 1;
    this.open(this.tab.reloaded(), this.onScreen);
    this.tick();
  }

  store(request) {
    assert.equal((this.ledger.get(request.opId) ?? request).text, request.text, "an op_id was used for another text");
    this.ledger.set(request.opId, request);
  }

  checkLeaving({ chat, text }) {
    // Thrown here, a failure would pass for a lost request.
    const fair = this.wanted === null && chat === this.onScreen;
    if (!fair || wordsOf(text).some((word) => this.pressedAt.get(word) !== this.closings)) this.unfair = text;
  }

  /** The places where each word is. */
  places() {
    const { drafts, outbox } = this.tab;
    const found = new Map(this.typed.map((word) => [word, []]));
    const note = (place, chat, text) => {
      for (const word of wordsOf(text)) {
        assert.equal(word[0], chat, `${word} is in another chat's ${place}`);
        found.get(word).push(place);
      }
    };
    for (const chat of CHATS) {
      note("draft", chat, drafts.text(chat));
      for (const { text } of outbox.entries(chat)) note("outbox", chat, text);
    }
    for (const { chat, text } of this.ledger.values()) note("server", chat, text);
    return found;
  }

  check() {
    assert.equal(this.unfair, undefined, "it left through a closed gate, or on an old ticket");
    assert.ok(this.loads.length <= 1, "two loads are in flight");
    assert.equal(this.tab.gate.closed, this.wanted !== null);
    // Until the page has heard of it, a prompt may be both here and on the server.
    for (const [word, places] of this.places()) {
      assert.match(places.join(), /^(draft|outbox|server|(draft|outbox),server)$/, `${word}: ${places}`);
    }
  }

  async finish() {
    const { outbox, requests, questions } = this.tab;
    const inDoubt = () => CHATS.some((chat) => outbox.entries(chat).some(({ state }) => state !== "accepted"));
    while (inDoubt() || [requests, questions, this.waits, this.late].some(({ length }) => length)) {
      for (const event of ["endWait", "endRequest", "endLateRequest", "tick", "endQuestion"]) await this.step(event);
    }
    for (const chat of CHATS) this.draw(chat);
    for (const [word, places] of this.places()) assert.match(places.join(), /^(draft|server)$/, `${word}: ${places}`);
  }

  async step(event) {
    this[event]();
    await flush();
    this.check();
  }
}

const ODDS = { type: 5, typeAhead: 2, rewindAndUndo: 1, press: 6, click: 2, endLoad: 5, endWait: 4, endRequest: 4, endLateRequest: 2, endQuestion: 3, draw: 2, tick: 1, reload: 1 };
const EVENTS = Object.entries(ODDS).flatMap(([event, odds]) => Array(odds).fill(event));

test("every prompt ends in one place, in its own chat, having left only on a good ticket", async () => {
  let stored = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const world = new World(seed);
    try {
      for (let step = 0; step < STEPS; step++) await world.step(world.choose.from(EVENTS));
      await world.finish();
    } catch (cause) {
      throw new Error(`With seed ${seed}`, { cause });
    }
    stored += world.ledger.size;
  }
  assert.ok(stored > SEEDS, "too few prompts got through for this to show anything");
});
