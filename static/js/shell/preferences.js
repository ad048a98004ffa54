/** The settings that belong to this browser. */
import { BoundedStorage } from "../core/bounded_storage.js";
import { reload } from "../lib/api.js";
import { on, one } from "../lib/dom.js";

/** Not per user, as the theme must be read before the page says who is signed in. @type {BoundedStorage<string>} */
const preferences = new BoundedStorage(() => localStorage, "orca:preferences", 20, (value) => typeof value === "string");

const mayNotify = () => "Notification" in window && Notification.permission === "granted";

/** The id under which the server pushes alerts to this browser, if it does. */
export const pushedTo = { get: () => preferences.get("push"), set: (/** @type {string} */ id) => choose("push", id) };

export const wantsNotifications = () => Boolean(preferences.get("notify")) && mayNotify();

export function switchTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = (preferences.get("theme") ?? (systemIsDark ? "dark" : "light")) === "dark";
  choose("theme", isDark ? "light" : "dark");
}

/**
 * @param {string} name
 * @param {string} value
 */
function choose(name, value) {
  preferences.set(name, value || null);
  apply();
}

/** @param {string} name @returns {HTMLInputElement} */
const field = (name) => one(`#settings [name=${name}]`);

function apply() {
  const root = document.documentElement;
  root.dataset.theme = field("theme").value = preferences.get("theme") ?? "";
  field("hideReasoning").checked = root.toggleAttribute("data-hide-reasoning", Boolean(preferences.get("hideReasoning")));
  field("notify").checked = wantsNotifications();
}

on("change", "#settings .setting > [name]", async (/** @type {HTMLInputElement} */ changed) => {
  const value = changed.type !== "checkbox" || changed.checked ? changed.value : "";
  if (changed.name === "notify" && value) {
    if ("Notification" in window) await Notification.requestPermission();
    one("[data-notifications-barred]").hidden = mayNotify();
  }
  choose(changed.name, value);
});

// The server keeps to the language; this only has the other tabs follow a change of it.
const isInLatestLanguage = () => (preferences.get("language") ?? "en") === document.documentElement.lang;
if (!isInLatestLanguage()) preferences.set("language", document.documentElement.lang);

addEventListener("storage", ({ key }) => {
  if (key?.startsWith("orca:preferences:")) apply();
  if (key === "orca:preferences:language" && !isInLatestLanguage()) reload();
});
apply();
