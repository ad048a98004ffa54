/** Telling the user of chats that they are not looking at: in the tab's title, its icon, and once aloud. */
import { all, one } from "../lib/dom.js";
import { pushedTo, wantsNotifications } from "./preferences.js";
import { boundedStorage } from "../lib/state.js";

/** The latest news of each chat that some tab has dealt with. @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
const announced = boundedStorage("announced", 200, (at) => typeof at === "string");
/** @type {HTMLLinkElement} */
const icon = one("link[rel=icon]");
let badge = 0;
let justLoaded = true;

/**
 * @param {string | undefined} chatInView
 * @param {(url: string) => void} go
 */
export function drawAttention(chatInView, go) {
  const inView = document.hidden ? null : `chat-${chatInView}`;
  // A viewer can neither answer a chat nor mark it read, so its call would never end.
  const calling = all("[data-operated] a.chat:is([data-news], [data-unsent], [data-mark=needs_input], [data-mark=error])");
  const count = calling.filter((row) => row.id !== inView).length;
  const title = document.querySelector("[data-chat-title]")?.textContent ?? one("#view").dataset.title;
  document.title = `${count ? `(${count}) ` : ""}${title} · Orca`;
  if (count !== badge) icon.href = count ? badged(count) : (icon.dataset.plain ?? "");
  badge = count;
  document.body.toggleAttribute("data-called", count > 0);

  for (const row of calling) {
    const { news, newsAt } = row.dataset;
    if (!newsAt || announced.get(row.id) === newsAt) continue;
    announced.set(row.id, newsAt);
    if (justLoaded || row.id === inView || !wantsNotifications() || pushedTo.get()) continue;
    // With one tag, the browser shows one notification, however many tabs ask at once.
    const notification = new Notification(one(".clip", row).textContent ?? "", { body: news, tag: `${row.id}:${newsAt}` });
    notification.onclick = () => {
      focus();
      go(row.getAttribute("href") ?? "/");
      notification.close();
    };
  }
  justLoaded = false;
}

/** @param {number} count */
function badged(count) {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="8" fill="#b45309"/><text x="16" y="24" text-anchor="middle" font-family="sans-serif" font-size="22" font-weight="700" fill="#fff">${count > 9 ? "9+" : count}</text></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}
