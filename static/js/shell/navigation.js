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
  /** What began to load when the mouse's button went down. @type {{url: string, view: Promise<HTMLElement>} | null} */
  let early = null;
  const transitions = new Transitions(gate, here(), {
    load(url) {
      const begun = early;
      early = null;
      return begun?.url === url ? begun.view : load(url);
    },
    commit(url, view) {
      const asked = url !== here();
      if (asked) history.pushState(null, "", url);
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

  on("pointerdown", OUR_LINKS, (/** @type {HTMLAnchorElement} */ link, event) => {
    const url = link.pathname + link.search;
    if (event.pointerType !== "mouse" || !isPlain(link, event) || gate.closed || transitions.loading || url === here()) return;
    early = { url, view: load(url) };
    early.view.catch(() => {}); // the click reports it, if one comes
  });
  // Only this press's click may use it, and that comes before any timer.
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(() => (early = null)));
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
