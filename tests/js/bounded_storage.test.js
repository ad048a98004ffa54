import assert from "node:assert/strict";
import { test } from "node:test";
import { BoundedStorage } from "../../static/js/core/bounded_storage.js";
import { FakeStorage } from "./support.js";

const isText = (value) => typeof value === "string";
const storeOn = (storage, name = "notes") => new BoundedStorage(() => storage, name, 3, isText);

test("a value outlasts the page, until it is removed", () => {
  const storage = new FakeStorage();
  storeOn(storage).set("a", "kept");
  assert.equal(storeOn(storage).get("a"), "kept");
  storeOn(storage).set("a", null);
  assert.equal(storage.length, 0);
});

test("the least recently written goes first, and only from its own store", (t) => {
  t.mock.timers.enable({ apis: ["Date"] });
  const storage = new FakeStorage();
  storeOn(storage, "other").set("oldest", "x");
  const store = storeOn(storage);
  for (const key of ["a", "b", "c", "a", "d"]) {
    t.mock.timers.tick(1);
    store.set(key, "x");
  }
  assert.deepEqual(store.keys().sort(), ["a", "c", "d"]);
  assert.deepEqual(storeOn(storage, "other").keys(), ["oldest"]);
});

test("with storage full, a value lasts for the page, and no older one comes back", () => {
  const storage = new FakeStorage();
  const store = storeOn(storage);
  store.set("a", "old");
  storage.full = true;
  store.set("a", "new");
  assert.equal(store.get("a"), "new");
  assert.equal(storeOn(storage).get("a"), undefined);
  storage.full = false;
  store.set("a", "newer");
  assert.equal(storeOn(storage).get("a"), "newer");
});

test("with storage blocked, values last for the page", () => {
  const store = new BoundedStorage(() => assert.fail("blocked"), "notes", 3, isText);
  store.set("a", "x");
  store.set("b", "y");
  store.set("a", null);
  assert.deepEqual([store.keys(), store.get("a"), store.get("b")], [["b"], undefined, "y"]);
});

test("what is corrupt reads as missing, and is the first to make room", () => {
  for (const rubbish of ["", "{", "null", "7", "[]", '{"at":1}', '{"at":1,"value":{}}']) {
    const storage = new FakeStorage();
    const store = storeOn(storage);
    store.set("a", "x");
    storage.setItem("notes:bad", rubbish);
    assert.deepEqual([store.get("bad"), store.keys()], [undefined, ["a"]]);
    store.set("b", "x");
    store.set("c", "x");
    assert.deepEqual([...storage.items.keys()], ["notes:a", "notes:b", "notes:c"]);
  }
});
