import { all, morph, on, one, parse } from "../lib/dom.js";
import { drafts } from "../lib/state.js";

const feed = one("#feed");

/** @param {string} html */
export function showFeed(html) {
  const fresh = parse(html);
  markRows(fresh);
  morph(feed, [...fresh.childNodes], "innerHTML");
  htmx.process(feed);
}

/** Add what only the browser knows. @param {ParentNode} [within] */
export function markRows(within = feed) {
  for (const link of all("a.chat, a.worktree, #to-board", within)) {
    // A chat's query only says where in it to begin.
    const here = link.getAttribute("href") === location.pathname + (link.matches(".chat") ? "" : location.search);
    if (here) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
    link.toggleAttribute("data-unsent", drafts.cameBack(link.id.replace("chat-", "")));
  }
}

export function closeDrawer() {
  document.body.removeAttribute("data-drawer-open");
  one("main").inert = false;
}

on("click", "[data-drawer]", () => {
  const open = document.body.toggleAttribute("data-drawer-open");
  one("main").inert = open; // or Tab and Enter would reach what the drawer covers
  if (open) requestAnimationFrame(() => one("#sidebar a").focus());
});
matchMedia("(max-width: 760px)").addEventListener("change", closeDrawer);
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !document.body.hasAttribute("data-drawer-open") || document.querySelector("dialog[open]")) return;
  closeDrawer();
  one(".drawer-button").focus();
});
