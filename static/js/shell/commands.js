/** What the palette and the keys can do. Most press the page's own button, and so pass the same gate. */
import { all, on, one } from "../lib/dom.js";
import { Listbox } from "../lib/listbox.js";
import { orSayIncomplete } from "./on_demand.js";
import { switchTheme } from "./preferences.js";
import { closeDrawer } from "./sidebar.js";

const OVERLAYS = "dialog[open], :popover-open, [data-drawer-open]";
/** These act on an agent, and so only on what the user can see. */
const ACTS = ["stop", "allow", "deny"];
const MAC = /Mac|iPhone|iPad/.test(navigator.platform);

/** Each goes with Ctrl, or Cmd on a Mac. @type {Record<string, string>} */
const KEYS = {
  palette: "K",
  "new-chat": "Shift O",
  "next-needing": "J",
  changes: "Shift G",
  files: "Shift F",
  preview: "Shift B",
  terminals: "`",
  stop: ".",
  allow: "Shift Enter",
  deny: "Shift Backspace",
  keys: "/",
};

/** @type {HTMLDialogElement} */
const palette = one("#palette");
/** @type {HTMLInputElement} */
const query = one("input", palette);

/** @param {(url: string) => void} go */
export function startCommands(go) {
  /** @type {Listbox} */
  const results = new Listbox(query, one("ul", palette), (option) => {
    const { dataset } = option;
    if (dataset.more) return void results.expand(option, dataset.more);
    palette.close();
    if (dataset.go) go(dataset.go);
    else if (dataset.command) run(dataset.command);
    else if (dataset.path) document.dispatchEvent(new CustomEvent("open-file", { detail: { ...dataset } }));
  });
  /** @type {Promise<unknown>} */
  let searched = Promise.resolve();

  function search() {
    const has = new Set(usableButtons().map(({ dataset }) => dataset.keyOf));
    const asked = new URLSearchParams({ q: query.value, has: [...has].join() });
    const listed = results.load(`${palette.dataset.url}?${asked}`).then(showKeys);
    const isCurrent = () => searched === mine;
    const files = query.value && document.getElementById("files") ? orSayIncomplete(import("../workbench/files/palette.js")) : undefined;
    const mine = (searched = files?.then((module) => module?.addFiles(results, query.value, listed, isCurrent)) ?? listed);
  }

  /** @param {string} command */
  function run(command) {
    if (command === "theme") return switchTheme();
    if (command === "next-needing") return nextNeeding()?.click();
    if (!["palette", "keys", "settings"].includes(command)) return buttonFor(command)?.click();
    closeOverlays();
    /** @type {HTMLDialogElement} */ (one(`#${command}`)).showModal();
    if (command !== "palette") return;
    query.value = "";
    search();
  }

  query.addEventListener("input", search);
  query.addEventListener("keydown", (event) => {
    if (results.moveFor(event) || event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    void searched.then(() => (palette.open ? results.pickSelected() : undefined));
  });
  on("click", "button[data-command]", (button) => run(button.dataset.command ?? ""));
  document.addEventListener("keydown", (event) => {
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    // Held down, a key would go on to allow requests that the user has not seen.
    if (event.repeat || document.querySelector("#dialog[open]")) return;
    if (ACTS.includes(command)) return pressIfSeen(buttonFor(command));
    closeOverlays();
    run(command);
  });
  showKeys();
}

/** @param {KeyboardEvent} event */
function commandFor(event) {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "?" && !typing) return "keys";
  // With Cmd, a Mac would go to the next window.
  if (event.ctrlKey && !event.altKey && event.code === "Backquote") return "terminals";
  if (!(MAC ? event.metaKey : event.ctrlKey) || event.altKey) return undefined;
  // On some layouts "." and "/" need Shift, and in other scripts only `code` names the letter.
  if ("./".includes(event.key)) return Object.keys(KEYS).find((name) => KEYS[name] === event.key);
  const key = /^[\x20-\x7e]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  const pressed = `${event.shiftKey ? "Shift " : ""}${key}`.toUpperCase();
  return Object.keys(KEYS).find((name) => KEYS[name].toUpperCase() === pressed);
}

/** Those in a closed menu count, but not those that are hidden from a viewer. */
function usableButtons() {
  return all("[data-key-of]").filter((button) => getComputedStyle(button).display !== "none");
}

/** @param {string} command */
function buttonFor(command) {
  // Only the first card that waits: it may have no key for this, and the next must not take the press.
  const card = all(".request.open")[0];
  return usableButtons().find((button) => button.dataset.keyOf === command && (button.closest(".request") ?? card) === card);
}

function closeOverlays() {
  for (const dialog of all("dialog[open]")) /** @type {HTMLDialogElement} */ (dialog).close();
  for (const menu of all(":popover-open")) menu.hidePopover();
  closeDrawer();
}

/** A request that is scrolled out of sight is shown, and answered only at the next press. @param {HTMLElement} [button] */
function pressIfSeen(button) {
  // A panel that covers the chat hides it.
  if (!button || document.querySelector(OVERLAYS) || getComputedStyle(button).visibility === "hidden") return;
  const [card, scroller] = [button.closest("details"), button.closest(".scroller")];
  if (!card || !scroller) return button.click();
  if (document.querySelector(".completions:not([hidden])")) return;
  const [{ x, y, width, height }, sight] = [button.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const isOnTop = button.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  // Its buttons alone do not say what is asked. A tall card is never in sight all at once.
  const isReadable = card.getBoundingClientRect().top >= sight.top || y - sight.top > sight.height / 3;
  if (card.open && isOnTop && isReadable) return button.click();
  card.open = true;
  button.scrollIntoView({ block: "center" });
}

function nextNeeding() {
  const rows = all("#needs-you a");
  const here = rows.findIndex((row) => row.getAttribute("href") === location.pathname);
  return rows.at((here + 1) % rows.length);
}

function showKeys() {
  for (const kbd of all("[data-keys]")) {
    const keys = KEYS[kbd.dataset.keys ?? ""];
    kbd.textContent = keys ? `${MAC && keys !== "`" ? "⌘" : "Ctrl"} ${keys}` : "";
  }
}
