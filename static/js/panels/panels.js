/** What the panels beside a chat share. */
import { one, parse } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

const PATIENCE = 20_000;
/** Without this much room, the side covers the chat. */
export const ROOMY = matchMedia("(min-width: 1101px)");

/** @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
export const openPanel = boundedStorage("panel", 1, (id) => typeof id === "string");
/** @type {import("../core/bounded_storage.js").BoundedStorage<boolean>} */
export const openDock = boundedStorage("dock", 1, (open) => open === true);

/** It takes the keys while a terminal opens. @type {HTMLTextAreaElement} */
export const earlyKeys = one("#early-keys");
earlyKeys.addEventListener("blur", () => (earlyKeys.hidden = document.activeElement !== earlyKeys));
earlyKeys.addEventListener("keydown", (event) => {
  if (event.ctrlKey && event.code === "KeyC") earlyKeys.value = "";
  if (event.key !== "Tab" || event.shiftKey) return;
  event.preventDefault();
  earlyKeys.value += "\t";
});

export function holdKeys() {
  if (document.activeElement !== earlyKeys) Object.assign(earlyKeys, { hidden: false, value: "" }).focus();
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
