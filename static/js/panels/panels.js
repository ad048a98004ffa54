/** What the panels beside a chat share. One is open at a time, and it stays open between chats. */
import { all, parse, word } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

const PATIENCE = 20_000;
/** Where a panel would cover the chat, it is not opened unasked. */
const ROOMY = matchMedia("(min-width: 1101px)");

/** @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
const choices = boundedStorage("panel", 1, (id) => typeof id === "string");

/** @param {HTMLElement} panel */
export const wasLeftOpen = (panel) => choices.get("open") === panel.id && ROOMY.matches;

/**
 * @param {HTMLElement} panel
 * @param {boolean} open
 */
export function choose(panel, open) {
  choices.set("open", open ? panel.id : null);
  if (open) reveal(panel);
  else panel.hidden = true;
}

/** @param {HTMLElement} panel */
export function reveal(panel) {
  for (const each of all(".panel")) each.hidden = each !== panel;
}

/** @param {string} url */
export async function fetched(url) {
  try {
    const response = await fetch(url, { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(PATIENCE) });
    return response.ok ? parse(await response.text()) : null;
  } catch {
    return null;
  }
}

export function unreachable() {
  return Object.assign(document.createElement("p"), { className: "small warn", textContent: word("unreachable") });
}
