import assert from "node:assert/strict";
import { test } from "node:test";
import { WriteGate } from "../../static/js/core/write_gate.js";

test("a ticket is good for as long as the gate stays open", () => {
  const gate = new WriteGate();
  const ticket = gate.ticket();
  gate.open();
  assert.ok(gate.admits(ticket));
});

test("a closed gate gives no ticket and admits none", () => {
  const gate = new WriteGate();
  const ticket = gate.ticket();
  gate.close();
  assert.equal(gate.ticket(), null);
  assert.ok(!gate.admits(ticket));
});

test("reopening does not make an earlier ticket good again", () => {
  const gate = new WriteGate();
  const ticket = gate.ticket();
  gate.close();
  gate.open();
  assert.ok(!gate.admits(ticket));
  assert.ok(gate.admits(gate.ticket()));
});
