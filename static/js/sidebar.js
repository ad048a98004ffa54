import { all, morph, on, one, parse } from "./dom.js";

const feed = one("#feed");

/** @param {string} html */
export function showFeed(html) {
  const fresh = parse(html);
  markCurrent(fresh);
  morph(feed, [...fresh.childNodes], "innerHTML");
  htmx.process(feed);
}

/** @param {ParentNode} [within] */
export function markCurrent(within = feed) {
  for (const link of all("a.chat, a.worktree", within)) {
    const here = link.getAttribute("href") === location.pathname + location.search;
    if (here) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
}

export function closeDrawer() {
  document.body.removeAttribute("data-drawer-open");
}

on("click", "[data-drawer]", () => {
  if (document.body.toggleAttribute("data-drawer-open")) requestAnimationFrame(() => one("#sidebar a").focus());
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDrawer());
