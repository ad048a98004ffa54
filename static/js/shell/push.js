/** Web Push for this browser. */
import { call, complaintOf, Refusal } from "../lib/api.js";
import { all, one } from "../lib/dom.js";
import { pushedTo } from "./preferences.js";

const WORKER = new URL("push_worker.js", import.meta.url);
const SYSTEMS = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"];
const BROWSERS = { Edg: "Edge", Firefox: "Firefox", Chrome: "Chrome", Safari: "Safari" };

/** @param {HTMLButtonElement} button */
export async function subscribe(button) {
  for (const note of all("[data-push-trouble]")) note.hidden = true;
  if (!("PushManager" in window)) return complain("unsupported");
  if ((await Notification.requestPermission()) !== "granted") return complain("denied");
  button.disabled = true;
  try {
    const { endpoint, keys } = (await subscription()).toJSON();
    const { id } = await call("POST", "/api/v1/push-subscriptions", { endpoint, keys, label: deviceName() });
    pushedTo.set(id);
    await htmx.ajax("GET", "/dialogs/alerts", { source: one("#dialog"), target: one("#dialog") });
  } catch (error) {
    one("span", complain("failed")).textContent = error instanceof DOMException ? error.message : complaintOf(error).message;
  } finally {
    button.disabled = false;
  }
}

/** It may have been removed on another device, and this page must then give its own notifications again. */
export function markThisDevice() {
  if (!document.querySelector("#alerts")) return;
  const mark = all("[data-device]").find((each) => each.dataset.device === pushedTo.get());
  if (mark) mark.hidden = false;
  else pushedTo.set("");
  for (const offer of all("[data-unsubscribed]")) offer.hidden = Boolean(mark);
}

/** Whoever uses this browser next must not get the user's alerts. */
export async function unsubscribe() {
  await call("DELETE", `/api/v1/webhooks/${pushedTo.get()}`).catch((error) => error instanceof Refusal || Promise.reject(error));
  pushedTo.set("");
}

async function subscription() {
  const { key } = await call("GET", "/api/v1/push-key");
  const registration = await navigator.serviceWorker.register(WORKER);
  const coming = registration.installing ?? registration.waiting;
  while (coming && !registration.active && coming.state !== "redundant") {
    await new Promise((resolve) => coming.addEventListener("statechange", resolve, { once: true }));
  }
  // An earlier one may be another user's, and so for another key. Its push service will say that it is gone.
  await (await registration.pushManager.getSubscription())?.unsubscribe();
  if (pushedTo.get()) await unsubscribe();
  return registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
}

/** @param {string} which */
function complain(which) {
  return Object.assign(one(`[data-push-trouble=${which}]`), { hidden: false });
}

function deviceName() {
  const has = (/** @type {string} */ name) => navigator.userAgent.includes(name);
  return [Object.entries(BROWSERS).find(([mark]) => has(mark))?.[1], SYSTEMS.find(has)].filter(Boolean).join(", ");
}
