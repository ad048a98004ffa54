import assert from "node:assert/strict";
import { test } from "node:test";
import { Shelf } from "../../static/js/core/shelf.js";
import { FakeStorage } from "./support.js";

const isText = (value) => typeof value === "string";
const shelfOn = (storage, name = "notes") => new Shelf(() => storage, name, 3, isText);

test("a value outlasts the page, until it is removed", () => {
  const storage = new FakeStorage();
  shelfOn(storage).set("a", "kept");
  assert.equal(shelfOn(storage).get("a"), "kept");
  shelfOn(storage).set("a", null);
  assert.equal(storage.length, 0);
});

test("the least recently written goes first, and only from its own shelf", (t) => {
  t.mock.timers.enable({ apis: ["Date"] });
  const storage = new FakeStorage();
  shelfOn(storage, "other").set("oldest", "x");
  const shelf = shelfOn(storage);
  for (const key of ["a", "b", "c", "a", "d"]) {
    t.mock.timers.tick(1);
    shelf.set(key, "x");
  }
  assert.deepEqual(shelf.keys().sort(), ["a", "c", "d"]);
  assert.deepEqual(shelfOn(storage, "other").keys(), ["oldest"]);
});

test("with storage full, a value lasts for the page, and no older one comes back", () => {
  const storage = new FakeStorage();
  const shelf = shelfOn(storage);
  shelf.set("a", "old");
  storage.full = true;
  shelf.set("a", "new");
  assert.equal(shelf.get("a"), "new");
  assert.equal(shelfOn(storage).get("a"), undefined);
  storage.full = false;
  shelf.set("a", "newer");
  assert.equal(shelfOn(storage).get("a"), "newer");
});

test("with storage blocked, values last for the page", () => {
  const shelf = new Shelf(() => assert.fail("blocked"), "notes", 3, isText);
  shelf.set("a", "x");
  shelf.set("b", "y");
  shelf.set("a", null);
  assert.deepEqual([shelf.keys(), shelf.get("a"), shelf.get("b")], [["b"], undefined, "y"]);
});

test("what is corrupt reads as missing, and is the first to make room", () => {
  for (const rubbish of ["", "{", "null", "7", "[]", '{"at":1}', '{"at":1,"value":{}}']) {
    const storage = new FakeStorage();
    const shelf = shelfOn(storage);
    shelf.set("a", "x");
    storage.setItem("notes:bad", rubbish);
    assert.deepEqual([shelf.get("bad"), shelf.keys()], [undefined, ["a"]]);
    shelf.set("b", "x");
    shelf.set("c", "x");
    assert.deepEqual([...storage.items.keys()], ["notes:a", "notes:b", "notes:c"]);
  }
});
