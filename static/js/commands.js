/** What the palette and the keys can do. Most press the page's own button, and so pass the same gate. */
import { all, on, one } from "./dom.js";
import { Listbox } from "./listbox.js";
import { switchTheme } from "./preferences.js";
import { closeDrawer } from "./sidebar.js";

const MAC = /Mac|iPhone|iPad/.test(navigator.platform);

/** Each goes with Ctrl, or Cmd on a Mac. @type {Record<string, string>} */
const KEYS = {
  palette: "K",
  "new-chat": "Shift O",
  "next-needing": "J",
  changes: "Shift G",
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
  const results = new Listbox(query, one("ul", palette), ({ dataset }) => {
    palette.close();
    if (dataset.go) go(dataset.go);
    else if (dataset.command) run(dataset.command);
  });

  function search() {
    const has = new Set(usableButtons().map(({ dataset }) => dataset.keyOf));
    const asked = new URLSearchParams({ q: query.value, has: [...has].join() });
    return results.load(`${palette.dataset.url}?${asked}`).then(showKeys);
  }

  /** @param {string} command */
  function run(command) {
    if (command === "theme") return switchTheme();
    if (command === "next-needing") return nextNeeding()?.click();
    if (!["palette", "keys", "settings"].includes(command)) return press(usableButtons().find(({ dataset }) => dataset.keyOf === command));
    for (const other of all("dialog[open]")) /** @type {HTMLDialogElement} */ (other).close();
    closeDrawer();
    /** @type {HTMLDialogElement} */ (one(`#${command}`)).showModal();
    if (command !== "palette") return;
    query.value = "";
    void search();
  }

  query.addEventListener("input", search);
  query.addEventListener("keydown", (event) => {
    if (results.moveFor(event) || event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    void results.pickSelected();
  });
  on("click", "button[data-command]", (button) => run(button.dataset.command ?? ""));
  document.addEventListener("keydown", (event) => {
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    // Held down, a key would go on to allow requests that the user has not seen.
    if (!event.repeat && !document.querySelector("#dialog[open]")) run(command);
  });
  showKeys();
}

/** @param {KeyboardEvent} event */
function commandFor(event) {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "?" && !typing) return "keys";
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

/** A request that is out of sight is shown, and answered only at the next press. @param {HTMLElement} [button] */
function press(button) {
  const scroller = button?.closest(".scroller");
  if (!button || !scroller) return button?.click();
  const [{ top, bottom }, sight] = [button.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const folded = button.closest("details:not([open])");
  if (!folded && bottom > sight.top && top < sight.bottom) return button.click();
  folded?.setAttribute("open", "");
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
    kbd.textContent = keys ? `${MAC ? "⌘" : "Ctrl"} ${keys}` : "";
  }
}
