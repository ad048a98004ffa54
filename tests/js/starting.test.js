import assert from "node:assert/strict";
import { test } from "node:test";
import { flush, Tab } from "./support.js";

const REFUSAL = { code: "no_worker", message: "No worker." };
const shown = (tab) => tab.outbox.entries("new").map(({ text, made, complaint }) => [text, made?.chat ?? complaint?.code]);

test("pieces of work leave at once, and go on if the user moves", async () => {
  const tab = new Tab();
  tab.start("one");
  tab.start("two");
  tab.gate.close();
  assert.deepEqual([tab.requests.map(({ text }) => text), tab.drafts.text("new")], [["one", "two"], ""]);
  tab.requests[1].resolve({ chat: "b" });
  tab.requests[0].resolve({ chat: "a" });
  await flush();
  assert.deepEqual(shown(tab), [["one", "a"], ["two", "b"]]);
});

test("refused work returns with its choices, but never into the next piece", async () => {
  const tab = new Tab();
  tab.start("one", "repository:first");
  tab.start("two", "repository:second");
  for (const request of tab.requests) request.resolve(REFUSAL);
  await flush();
  assert.deepEqual([tab.drafts.text("new"), tab.drafts.choices("new").picks.place], ["one", "repository:first"]);
  assert.deepEqual([tab.outbox.complaint("new"), shown(tab)], [REFUSAL, [["two", "no_worker"]]]);

  const later = tab.reloaded();
  void later.outbox.settleDoubts();
  later.questions[0].resolve(false);
  await flush();
  for (let press = 0; press < 2; press++) void later.outbox.startAgain(tab.requests[1].opId);
  assert.deepEqual(later.requests.map(({ opId, work }) => [opId, work]), [[tab.requests[1].opId, tab.requests[1].work]]);
});

test("work that was only late is started once", async () => {
  const tab = new Tab();
  tab.start("one");
  tab.requests[0].reject(new Error("lost"));
  await flush();
  tab.questions[0].resolve(false);
  await flush();
  assert.deepEqual(shown(tab), [["one", "notReceived"]]);

  tab.outbox.takeBack(tab.requests[0].opId);
  tab.start("", "repository:another");
  assert.equal(tab.requests[1].opId, tab.requests[0].opId);
  tab.requests[1].resolve({ code: "op_id_reused" });
  await flush();
  tab.questions[1].resolve({ chat: "a" });
  await flush();
  assert.deepEqual([shown(tab), tab.drafts.text("new")], [[["one", "a"]], ""]);
});
