/** Links, Back and Forward within the shell. All they ever do is read. */
import { Transitions } from "../core/transitions.js";
import { on, one, parse, word } from "../lib/dom.js";
import { loadViewFor } from "./on_demand.js";
import { closeDrawer } from "./sidebar.js";
import { gate } from "../lib/state.js";
import { hideToast, showToast } from "../lib/toast.js";

const PATIENCE = 10_000;
const OUR_LINKS = 'a[href^="/chats/"], a[href="/"], a[href^="/?"], a[href="/fleet"], a[href="/automations"], a[href^="/usage"], a[href^="/races/"]';
const here = () => location.pathname + location.search;

/**
 * @param {(view: HTMLElement, asked: boolean) => void} show Puts a staged view on screen. It was
 *   `asked` for, unless the user has only come back to it.
 * @param {(url: string | null) => void} wish The user wants that view, or with null is staying on this one.
 * @returns {(url: string) => void} a way to go somewhere, and draw it afresh
 */
export function startNavigation(show, wish) {
  /** @type {string | null} */
  let wished = null;
  const transitions = new Transitions(gate, here(), {
    load,
    commit(url, view) {
      const asked = url !== here();
      if (asked) history.pushState(null, "", url);
      document.body.removeAttribute("data-moving"); // now, so that the view is laid out only once
      show(view, asked);
    },
    fail(url) {
      showToast(word("openFailed"), () => transitions.want(url, true));
    },
    changed() {
      if (gate.closed && !document.body.hasAttribute("data-moving")) hideToast();
      document.body.toggleAttribute("data-moving", gate.closed);
      if (wished !== transitions.wanted) wish((wished = transitions.wanted));
      // Back had already changed the address, and the move that it began came to nothing.
      // Pushed, since replacing would erase the entry that Back was meant to reach.
      if (!gate.closed && here() !== transitions.source) history.pushState(null, "", transitions.source);
    },
  });

  // The sidebar's rows answer the press, as a browser's tabs do. The click then changes nothing.
  // Not so in the drawer: until the click closes that, the new view could not take the focus.
  on("mousedown", `body:not([data-drawer-open]) #feed :is(${OUR_LINKS})`, (/** @type {HTMLAnchorElement} */ link, event) => {
    if (!isPlain(link, event)) return;
    const again = event.detail > 1;
    if (!again) transitions.want(link.pathname + link.search);
    if (again || gate.closed) event.preventDefault(); // or the link would take the focus from what is typed next
  });
  on("click", OUR_LINKS, (/** @type {HTMLAnchorElement} */ link, event) => {
    if (!isPlain(link, event)) return;
    event.preventDefault();
    closeDrawer();
    transitions.want(link.pathname + link.search);
    if (!gate.closed) wish(null);
  });
  addEventListener("popstate", () => transitions.want(here()));
  addEventListener("pagehide", () => gate.close());
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  return (url) => {
    closeDrawer();
    transitions.want(url, true);
  };
}

/**
 * @param {HTMLAnchorElement} link
 * @param {MouseEvent} event
 */
function isPlain(link, event) {
  return !(link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

/** @param {string} url */
async function load(url) {
  const signal = AbortSignal.timeout(PATIENCE);
  const response = await fetch(url, { headers: { "HX-Request": "true" }, signal });
  if (response.status === 401) location.assign(url);
  const view = one("#view", parse(await response.text()));
  await loadViewFor(view);
  return view;
}
