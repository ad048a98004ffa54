/** A part of the view that shows what has no notification of its own, such as memory. */
import { showTimes } from "./clock.js";
import { all, morph, on, parse } from "./dom.js";

const EVERY = 2000;
/** The latest request of each part, since an earlier one may be answered after it. */
const latest = new WeakMap();

/** @param {HTMLElement} part */
export async function poll(part) {
  const url = part.dataset.poll ?? "";
  const asking = fetch(url, { headers: { "HX-Request": "true" } });
  latest.set(part, asking);
  const html = await asking.then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (html === null || part.dataset.poll !== url || latest.get(part) !== asking) return;
  morph(part, [...parse(html).childNodes], "innerHTML");
  showTimes(part);
  document.dispatchEvent(new Event("polled"));
}

on("acted", "[data-poll]", poll);

function keepPolling() {
  setTimeout(() => Promise.allSettled(all("[data-poll]").map((part) => document.hidden || poll(part))).then(keepPolling), EVERY);
}

keepPolling();
