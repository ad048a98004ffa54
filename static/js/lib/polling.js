/** A part of the view that shows what has no notification of its own, such as memory. */
import { showElapsed } from "./clock.js";
import { morph, parse } from "./dom.js";

const EVERY = 2000;

async function refresh() {
  const part = document.querySelector("[data-poll]");
  if (!(part instanceof HTMLElement) || document.hidden) return;
  const response = await fetch(part.dataset.poll ?? "", { headers: { "HX-Request": "true" } });
  if (!response.ok) return;
  morph(part, [...parse(await response.text()).childNodes], "innerHTML");
  showElapsed(document);
}

function keepPolling() {
  setTimeout(() => refresh().catch(() => null).then(keepPolling), EVERY);
}

keepPolling();
