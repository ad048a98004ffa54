import assert from "node:assert/strict";
import { test } from "node:test";
import { flush, Tab } from "./support.js";

const REFUSAL = { code: "never_heard_of", message: "No." };
const states = (tab) => tab.outbox.entries("A").map(({ state }) => state);
const sent = (tab) => tab.requests.map(({ text }) => text);

async function answer(call, value) {
  call.resolve(value);
  await flush();
}

async function lose(call) {
  call.reject(new TypeError("Failed to fetch"));
  await flush();
}

test("a prompt goes from the draft to the outbox, and from there once the server has drawn it", async () => {
  const tab = new Tab();
  tab.send("A", "hello");
  assert.deepEqual([tab.drafts.text("A"), states(tab), sent(tab)], ["", ["sending"], ["hello"]]);
  await answer(tab.requests[0], null);
  assert.deepEqual([states(tab), tab.local.length], [["accepted"], 0]);
  tab.outbox.confirm("A", tab.requests[0].opId);
  assert.deepEqual(states(tab), []);
});

test("nothing leaves a blank composer, or through a closed gate", () => {
  const tab = new Tab();
  tab.send("A", " \n");
  tab.gate.close();
  tab.send("A", "hello");
  assert.deepEqual([sent(tab), tab.drafts.text("A")], [[], "hello"]);
});

test("a prompt stays, and says why, if the gate closed at any time during its wait", async () => {
  const [tab, wait] = [new Tab(), Promise.withResolvers()];
  tab.send("A", "hello", wait.promise);
  tab.gate.close();
  tab.gate.open();
  await answer(wait);
  assert.deepEqual([sent(tab), tab.drafts.text("A"), tab.outbox.complaint("A")], [[], "hello", { code: "left" }]);
});

test("a prompt stays if its wait fails", async () => {
  const tab = new Tab();
  tab.send("A", "hello", Promise.reject(REFUSAL));
  await flush();
  assert.deepEqual([sent(tab), tab.drafts.text("A"), tab.outbox.complaint("A")], [[], "hello", REFUSAL]);
  assert.ok(!tab.outbox.isWaiting("A"));
});

test("a complaint can be dropped", async () => {
  const tab = new Tab();
  tab.send("A", "hello");
  await answer(tab.requests[0], REFUSAL);
  tab.outbox.dropComplaint("A");
  assert.equal(tab.outbox.complaint("A"), null);
});

test("prompts that share a wait leave once each, in order", async () => {
  const [tab, wait] = [new Tab(), Promise.withResolvers()];
  for (const text of ["one", "one", "one two"]) tab.send("A", text, wait.promise);
  tab.drafts.type("A", "one two three");
  await answer(wait);
  assert.deepEqual(sent(tab), ["one"]);
  await answer(tab.requests[0], null);
  assert.deepEqual([sent(tab), tab.drafts.text("A")], [["one", "two"], "three"]);
});

test("a prompt that shares a wait keeps the space that makes it no command", async () => {
  const [tab, wait] = [new Tab(), Promise.withResolvers()];
  for (const text of ["one", "one !two"]) tab.send("A", text, wait.promise);
  tab.drafts.type("A", "one !two\n!three");
  await answer(wait);
  await answer(tab.requests[0], null);
  assert.deepEqual([sent(tab), tab.drafts.text("A")], [["one", " !two"], " !three"]);
});

test("a prompt that is changed during its wait goes only if Send is pressed again", async () => {
  for (const again of [false, true]) {
    const [tab, wait] = [new Tab(), Promise.withResolvers()];
    tab.send("A", "delete all", wait.promise);
    tab.drafts.type("A", "delete one");
    if (again) tab.send("A", "", wait.promise);
    await answer(wait);
    const expected = again ? [["delete one"], "", null] : [[], "delete one", { code: "edited" }];
    assert.deepEqual([sent(tab), tab.drafts.text("A"), tab.outbox.complaint("A")], expected);
  }
});

test("a waiting prompt does not overtake one that comes back", async () => {
  const [tab, wait] = [new Tab(), Promise.withResolvers()];
  tab.send("A", "one");
  tab.send("A", "two", wait.promise);
  await answer(tab.requests[0], REFUSAL);
  await answer(wait);
  assert.deepEqual([sent(tab), tab.drafts.text("A"), tab.outbox.complaint("A")], [["one"], "one\n\ntwo", REFUSAL]);
});

test("those behind a refused prompt come back with it, in order", async () => {
  const tab = new Tab();
  for (const text of ["one", "two", "three"]) tab.send("A", text);
  await answer(tab.requests[0], REFUSAL);
  assert.deepEqual([sent(tab), states(tab), tab.drafts.text("A")], [["one"], [], "one\n\ntwo\n\nthree"]);
});

test("those still waiting their turn when the gate closes come back, in order", async () => {
  const tab = new Tab();
  for (const text of ["one", "two", "three"]) tab.send("A", text);
  tab.gate.close();
  await answer(tab.requests[0], null);
  assert.deepEqual([sent(tab), states(tab), tab.drafts.text("A")], [["one"], ["accepted"], "two\n\nthree"]);
});

test("one chat's refusal neither delays nor touches another", async () => {
  const tab = new Tab();
  tab.send("A", "for A");
  tab.send("B", "for B");
  assert.deepEqual(sent(tab), ["for A", "for B"]);
  await answer(tab.requests[0], REFUSAL);
  assert.deepEqual([tab.drafts.text("A"), tab.drafts.text("B"), tab.outbox.complaint("B")], ["for A", "", null]);
});

test("of two failures, the one started later is shown, in either order", async () => {
  for (const order of [[0, 1], [1, 0]]) {
    const [tab, waits] = [new Tab(), [Promise.withResolvers(), Promise.withResolvers()]];
    for (const { promise } of waits) tab.send("A", "hello", promise);
    for (const index of order) {
      waits[index].reject({ code: `failure ${index}` });
      await flush();
    }
    assert.deepEqual(tab.outbox.complaint("A"), { code: "failure 1" });
  }
});

test("after a lost answer the ledger is asked until it can say, and nothing is repeated", async () => {
  const tab = new Tab();
  tab.send("A", "hello");
  await lose(tab.requests[0]);
  await lose(tab.questions[0]);
  assert.deepEqual(states(tab), ["doubtful"]);
  void tab.outbox.settleDoubts();
  void tab.outbox.settleDoubts();
  assert.equal(tab.questions.length, 2);
  await answer(tab.questions[1], true);
  assert.deepEqual([states(tab), sent(tab), tab.drafts.text("A")], [["accepted"], ["hello"], ""]);
});

test("a prompt unknown to the ledger comes back a single time, and keeps its op_id", async () => {
  const tab = new Tab();
  tab.send("A", "hello");
  await lose(tab.requests[0]);
  void tab.outbox.settleDoubts();
  for (const question of tab.questions) await answer(question, false);
  assert.deepEqual([tab.drafts.text("A"), states(tab)], ["hello", []]);
  tab.send("A");
  assert.equal(tab.requests[1].opId, tab.requests[0].opId);
});

test("a prompt that came back leaves the composer if its request was merely late", async () => {
  const tab = new Tab();
  tab.send("A", "hello");
  await lose(tab.requests[0]);
  await answer(tab.questions[0], false);
  tab.outbox.confirm("A", tab.requests[0].opId);
  assert.deepEqual([tab.drafts.text("A"), tab.outbox.complaint("A")], ["", null]);
});

test("what was in flight comes back in order, however many reloads it takes", async (t) => {
  t.mock.timers.enable({ apis: ["Date"] });
  let tab = new Tab();
  for (const text of ["one", "two"]) tab.send("A", text);
  for (let reloads = 0; reloads < 2; reloads++) {
    tab = tab.reloaded();
    void tab.outbox.settleDoubts();
  }
  await answer(tab.questions[0], false);
  await answer(tab.questions[1], false);
  assert.deepEqual([sent(tab), tab.drafts.text("A")], [[], "one\n\ntwo"]);
});

test("another tab takes a prompt over only once its own tab is gone", async (t) => {
  t.mock.timers.enable({ apis: ["Date"] });
  const own = new Tab();
  const other = new Tab(own.local);
  own.send("A", "hello");
  await lose(own.requests[0]);
  for (let turns = 0; turns < 5; turns++) {
    t.mock.timers.tick(30_000);
    void other.outbox.settleDoubts();
    void own.outbox.settleDoubts();
  }
  assert.deepEqual(states(other), []);
  t.mock.timers.tick(61_000);
  void other.outbox.settleDoubts();
  await answer(other.questions[0], false);
  assert.equal(other.drafts.text("A"), "hello");
});
