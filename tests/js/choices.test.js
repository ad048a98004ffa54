import assert from "node:assert/strict";
import { test } from "node:test";
import { picksOnArrival } from "../../static/js/core/choices.js";

const picks = { place: "worktree:picked", permission_mode: "plan" };

test("a draft keeps its worktree unless the user has asked for another", () => {
  const cases = [
    // The address when it was typed, the address now, whether that was asked for, and where it runs.
    ["", "", false, "picked"],
    ["", "", true, "picked"],
    ["x", "", true, "picked"],
    ["x", "x", false, "picked"],
    ["x", "x", true, "x"],
    ["x", "y", false, "y"],
  ];
  for (const [page, now, asked, worktree] of cases) {
    assert.deepEqual(picksOnArrival({ picks, page }, now, asked), { ...picks, place: `worktree:${worktree}` });
  }
});

test("work that has come back keeps its place on any page", () => {
  assert.deepEqual(picksOnArrival({ picks }, "x", true), picks);
});
