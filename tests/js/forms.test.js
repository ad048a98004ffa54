import assert from "node:assert/strict";
import { test } from "node:test";
import { Forms, isValues } from "../../static/js/core/forms.js";
import { BoundedStorage } from "../../static/js/core/bounded_storage.js";
import { FakeStorage } from "./support.js";

const formsIn = (storage) => new Forms(new BoundedStorage(() => storage, "card", 9, isValues));
const field = (id, value, initial = "", secret = false) => ({ id, value, initial, secret });

test("what was changed outlasts a reload, and what was not follows the server", () => {
  const storage = new FakeStorage();
  formsIn(storage).note("commit", [field("message", "Mend it"), field("=a.txt", false, true), field("=b.txt", true, true)]);
  assert.deepEqual(formsIn(storage).recall("commit"), { message: "Mend it", "=a.txt": false });
  assert.deepEqual(formsIn(storage).recall("another"), {});
});

test("a change that is taken back leaves nothing in storage", () => {
  const storage = new FakeStorage();
  const forms = formsIn(storage);
  forms.note("card", [field("note", "no")]);
  forms.note("card", [field("note", "")]);
  assert.equal(storage.length, 0);
});

test("words that a refusal echoed are still the user's", () => {
  const forms = formsIn(new FakeStorage());
  forms.note("pr", [field("title", "Mend it"), field("body", "")]);
  forms.note("pr", [field("title", "Mend it", "Mend it"), field("body", "Why")], true);
  assert.deepEqual(forms.recall("pr"), { title: "Mend it", body: "Why" });
});

test("a secret lasts as long as the page, and reaches neither storage nor the composer", () => {
  const storage = new FakeStorage();
  const forms = formsIn(storage);
  forms.note("card", [field("secret-1", "hunter2", "", true), field("other-2", "plain"), field("question-3=A", true, false)]);
  assert.equal(forms.recall("card")["secret-1"], "hunter2");
  assert.doesNotMatch([...storage.items].join(), /hunter2/);
  assert.equal(forms.forget("card"), "plain");
  assert.deepEqual(forms.recall("card"), {});
});
