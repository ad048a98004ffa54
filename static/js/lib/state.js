/** What outlives any one view: the gate, drafts, the outbox and the browser's own memory. */
import { newId, promptServer } from "./api.js";
import { Drafts, isDraft } from "../core/drafts.js";
import { WriteGate } from "../core/write_gate.js";
import { isPrompt, Outbox } from "../core/outbox.js";
import { BoundedStorage } from "../core/bounded_storage.js";

/**
 * @template T
 * @param {string} name
 * @param {number} capacity
 * @param {(value: any) => boolean} isValid
 * @param {() => Storage} [backing]
 * @returns {BoundedStorage<T>}
 */
export function boundedStorage(name, capacity, isValid, backing = () => localStorage) {
  return new BoundedStorage(backing, `orca:${document.body.dataset.user}:${name}`, capacity, isValid);
}

/**
 * The same across reloads of this tab, and different in every other. It is stored only between
 * pages, since a duplicated tab gets a copy of the storage.
 */
function tabId() {
  /** @type {BoundedStorage<string>} */
  const tabs = boundedStorage("tab", 1, (id) => typeof id === "string", () => sessionStorage);
  const id = tabs.get("id") ?? newId();
  tabs.set("id", null);
  addEventListener("pagehide", () => tabs.set("id", id));
  return id;
}

export const gate = new WriteGate();
export const drafts = new Drafts(boundedStorage("draft", 200, isDraft), boundedStorage("draft", 200, isDraft, () => sessionStorage));
const otherTabs = new BroadcastChannel(`orca:${document.body.dataset.user}:taken`);
drafts.onTake = (key, prompt) => otherTabs.postMessage({ key, prompt });
otherTabs.onmessage = ({ data }) => drafts.takenElsewhere(data.key, data.prompt);
export const outbox = new Outbox({
  gate,
  drafts,
  store: boundedStorage("outbox", 200, isPrompt),
  server: promptServer,
  tab: tabId(),
  newId,
});
/** The queued message whose dialog is open in this tab. @type {BoundedStorage<import("../chat/editing.js").Edit>} */
export const openEdit = boundedStorage("editing", 1, ({ message, editor }) => Boolean(message && editor), () => sessionStorage);
