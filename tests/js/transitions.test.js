import assert from "node:assert/strict";
import { test } from "node:test";
import { WriteGate } from "../../static/js/core/write_gate.js";
import { Transitions } from "../../static/js/core/transitions.js";
import { flush, hold } from "./support.js";

/** On A, after clicks on each of `targets`. */
function clicking(...targets) {
  const [gate, loads, shown, failed] = [new WriteGate(), [], [], []];
  const moves = new Transitions(gate, "A", {
    load: (target) => hold(loads, { target }),
    commit: (_target, staged) => shown.push(staged),
    fail: (target) => failed.push(target),
    changed() {},
  });
  for (const target of targets) moves.want(target);
  const settle = (how) => {
    const load = loads.at(-1);
    load[how](`${load.target}, load ${loads.length}`);
    return flush();
  };
  const loaded = () => loads.map(({ target }) => target);
  return { gate, moves, shown, failed, loaded, works: () => settle("resolve"), fails: () => settle("reject") };
}

test("the source stays, behind a closed gate, until the target is staged", async () => {
  const { gate, moves, shown, works } = clicking("B");
  assert.deepEqual([moves.state, moves.source, gate.closed, shown], ["preparing", "A", true, []]);
  await works();
  assert.deepEqual([moves.state, moves.source, gate.closed, shown], ["idle", "B", false, ["B, load 1"]]);
});

test("a newer wish replaces the queued one, and a superseded target never appears", async () => {
  const { gate, moves, shown, loaded, works } = clicking("B", "C", "D");
  assert.deepEqual([moves.state, loaded()], ["queued", ["B"]]);
  await works();
  assert.deepEqual([gate.closed, shown, loaded()], [true, [], ["B", "D"]]);
  await works();
  assert.deepEqual(shown, ["D, load 2"]);
});

test("the failure of a superseded target is not reported", async () => {
  const { failed, loaded, fails } = clicking("B", "C");
  await fails();
  assert.deepEqual([failed, loaded()], [[], ["B", "C"]]);
});

test("a click on the source calls the move off at once", async () => {
  const { gate, shown, works } = clicking("B", "A");
  assert.ok(!gate.closed);
  await works();
  assert.deepEqual(shown, []);
});

test("a click on the source with no move under way spoils no ticket", () => {
  const { gate, moves, loaded } = clicking();
  const ticket = gate.ticket();
  moves.want("A");
  assert.ok(gate.admits(ticket));
  assert.deepEqual(loaded(), []);
});

for (const between of ["A", "C"]) {
  test(`B, ${between}, B gets the first load of B`, async () => {
    const { shown, loaded, works } = clicking("B", between, "B");
    await works();
    assert.deepEqual([shown, loaded()], [["B, load 1"], ["B"]]);
  });

  test(`B, ${between}, B gets one more load if the first fails, and no third`, async () => {
    const { gate, failed, loaded, fails } = clicking("B", between, "B");
    await fails();
    assert.deepEqual([gate.closed, failed, loaded()], [true, [], ["B", "B"]]);
    await fails();
    assert.deepEqual([gate.closed, failed, loaded()], [false, ["B"], ["B", "B"]]);
  });
}

test("a double click is one wish", async () => {
  const { moves, failed, loaded, fails } = clicking("B", "B");
  await fails();
  assert.deepEqual([moves.source, failed, loaded()], ["A", ["B"], ["B"]]);
});

test("the source can be asked for afresh", async () => {
  const { moves, shown, works } = clicking();
  moves.want("A", true);
  await works();
  assert.deepEqual(shown, ["A, load 1"]);
});

test("a wish for a fresh page is not met by a load that began before it", async () => {
  const { moves, shown, works } = clicking("B");
  moves.want("B", true);
  await works();
  await works();
  assert.deepEqual(shown, ["B, load 2"]);
});
