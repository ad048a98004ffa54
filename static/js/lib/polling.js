/** A part of the view that shows what has no notification of its own, such as memory. */
import { showTimes } from "./clock.js";
import { all, morph, parse } from "./dom.js";

const EVERY = 2000;

/** @param {HTMLElement} part */
export async function poll(part) {
  const url = part.dataset.poll ?? "";
  const asking = fetch(url, { headers: { "HX-Request": "true" } });
  const html = await asking.then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (html === null || part.dataset.poll !== url) return;
  morph(part, [...parse(html).childNodes], "innerHTML");
  showTimes(part);
}

function keepPolling() {
  setTimeout(() => Promise.allSettled(all("[data-poll]").map((part) => document.hidden || poll(part))).then(keepPolling), EVERY);
}

keepPolling();
