import assert from "node:assert/strict";
import { test } from "node:test";
import { placesIn } from "../../static/js/core/places.js";

const found = (text) => placesIn(text).map(({ path, line }) => [path, line]);

test("places are found as compilers and test runners print them", () => {
  assert.deepEqual(found(" ❯ src/cart.test.ts:14:22"), [["src/cart.test.ts", 14]]);
  assert.deepEqual(found("src/a.tsx(3,7): error TS2322"), [["src/a.tsx", 3]]);
  assert.deepEqual(found('  File "/srv/größe/app.py", line 12, in main'), [["/srv/größe/app.py", 12]]);
  assert.deepEqual(found("at run (file:///srv/app.mjs:5:1)"), [["/srv/app.mjs", 5]]);
  assert.deepEqual(found("FAILED tests/test_a.py::test_b"), [["tests/test_a.py", undefined]]);
  assert.deepEqual(found("?? docs/new/ ../.config/"), [["docs/new/", undefined], ["../.config/", undefined]]);
  assert.deepEqual(found("make: *** [Makefile:12: test] Error 1"), [["Makefile", 12]]);
});

test("addresses, versions and plain words are no places", () => {
  assert.deepEqual(found("https://example.com:8080/a/b.html 127.0.0.1:80 v1.2.3 at 12:30 e.g. os.path and/or 3/4 http://localhost:5173/"), []);
});
