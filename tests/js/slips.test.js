import assert from "node:assert/strict";
import { test } from "node:test";
import { Enters, isForIme } from "../../static/js/core/keys.js";
import { SETTLING, Succession } from "../../static/js/core/succession.js";

test("the Enter that confirms IME input is told from a plain one, in Safari too", () => {
  const [chrome, safari, plain] = [[true, 13], [false, 229], [false, 13]].map(([isComposing, keyCode]) => isForIme({ isComposing, keyCode }));
  assert.deepEqual([chrome, safari, plain], [true, true, false]);
});

test("a card that replaces another is unsettled for a moment, even after a gap", () => {
  for (const gap of [false, true]) {
    const cards = new Succession(2000);
    assert.deepEqual(cards.see(["a"], 0), []);
    if (gap) cards.see([], 4000);
    assert.deepEqual(cards.see(["b"], 5000), ["b"]);
    assert.deepEqual(cards.see(["b"], 5000 + SETTLING - 1), ["b"]);
    assert.deepEqual(cards.see(["b"], 5000 + SETTLING), []);
  }
});

test("those that move up are unsettled, and one that only joins or comes much later is not", () => {
  const cards = new Succession(2000);
  cards.see(["a"], 0);
  assert.deepEqual(cards.see(["a", "b", "c"], 10), []);
  assert.deepEqual(cards.see(["b", "c"], 20), ["b", "c"]);
  cards.see([], 1000);
  assert.deepEqual(cards.see(["d"], 3000), []);
});

test("a second Enter, or one held down, does not act where the first has moved the focus", () => {
  const enters = new Enters();
  const strays = (target, now, repeat = false) => enters.strays({ target, repeat }, now);
  assert.deepEqual([strays("palette", 0), strays("composer", 150), strays("composer", 900, true)], [false, true, true]);
  assert.deepEqual([strays("composer", 1000), strays("composer", 1100)], [false, false]);
  enters.forget();
  assert.equal(strays("dialog", 1150), false);
});
