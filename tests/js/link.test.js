import assert from "node:assert/strict";
import { test } from "node:test";
import { Link } from "../../static/js/lib/link.js";

test("tries to reconnect grow apart, up to a bound, and start over once the server is back", (t) => {
  const sockets = [];
  globalThis.location = { origin: "http://localhost" };
  globalThis.document = { documentElement: { lang: "en" } };
  globalThis.WebSocket = class {
    constructor() {
      sockets.push(this);
    }
    send() {}
    close() {}
  };
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(Math, "random", () => 1);
  const nothing = () => {};
  new Link("release", { refused: nothing, status: nothing, frame: nothing }).connect();

  function waitAfterClose() {
    const before = sockets.length;
    sockets.at(-1).onclose();
    let waited = 0;
    for (; sockets.length === before && waited < 60_000; waited += 100) t.mock.timers.tick(100);
    return waited;
  }

  assert.deepEqual(Array.from({ length: 7 }, waitAfterClose), [100, 200, 400, 800, 1600, 3000, 3000]);
  sockets.at(-1).onmessage({ data: ` ${JSON.stringify({ v: "release", n: 1, type: "heartbeat" })}` });
  assert.equal(waitAfterClose(), 100);
});
