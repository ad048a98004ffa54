/** The parts of the shell that a first load does without. */
import { on } from "../lib/dom.js";
import { ROOMY, holdKeys, openDock, openPanel } from "../panels/panels.js";
import { pushedTo } from "./preferences.js";
import { gate, openEdit } from "../lib/state.js";

/** The events that show a part of the side, which gets their `detail`. */
const OPENED_BY = { "open-file": "files", "show-terminal": "terminals", "show-preview": "preview" };

/** @template M @param {Promise<M>} module */
export function orSayIncomplete(module) {
  return module.catch(() => void (document.documentElement.dataset.incomplete = ""));
}

/** @param {HTMLElement} view */
export async function loadViewFor(view) {
  const { dataset } = view;
  if (dataset.chat) await orSayIncomplete(import("../chat/chat_view.js"));
  if (view.querySelector("#board")) await orSayIncomplete(import("../board/board.js"));
  if ("newChat" in dataset) await orSayIncomplete(import("../chat/new_chat_view.js"));
}

/** @type {import("../panels/side.js").Side | undefined} */
export let side;
/** @type {typeof import("../panels/side.js") | undefined} */
let sideModule;
/** @type {(() => import("../core/outbox.js").Owner) | null} */
let sideOwner = null;
let justReloaded = performance.getEntriesByType("navigation").some((load) => "type" in load && load.type === "reload");

/** A new view is shown. Its side is made when that is first wanted. @param {typeof sideOwner} owner */
export function offerSide(owner) {
  side?.close();
  [side, sideOwner] = [undefined, owner];
  if ((ROOMY.matches || justReloaded) && (openPanel.get("open") || openDock.get("open"))) void loadSide(true);
  justReloaded = false;
}

async function loadSide(restores = false) {
  const view = document.getElementById("side")?.parentElement;
  if (view) sideModule ??= await orSayIncomplete(import("../panels/side.js"));
  return sideModule && view?.isConnected ? (side ??= new sideModule.Side(view, sideOwner, restores)) : undefined;
}

on("click", '#terminal-button[aria-expanded="false"]', holdKeys);
on("click", "[data-side]", async ({ dataset }) => (await loadSide())?.toggle(dataset.side ?? ""));
on("click", "a[data-side-show]", (_, event) => event.preventDefault());
on("click", "[data-side-show]", async ({ dataset }) => (await loadSide())?.show(dataset.sideShow ?? "", { ...dataset }));
for (const [type, id] of Object.entries(OPENED_BY)) {
  document.addEventListener(type, async (event) => (await loadSide())?.show(id, /** @type {CustomEvent} */ (event).detail ?? {}));
}
on("click", ".prose a[href^='http://localhost:'], .prose a[href^='http://127.0.0.1:']", async (link, event) => {
  event.preventDefault();
  await (await orSayIncomplete(import("../workbench/addresses.js")))?.visit(link.getAttribute("href") ?? "");
});

for (const name of ["orca-formula", "orca-diagram"]) {
  customElements.define(name, class extends HTMLElement {
    async connectedCallback() {
      (await orSayIncomplete(import("../figures/figures.js")))?.draw(this);
    }
  });
}

/** @type {typeof import("../board/board.js") | undefined} */
export let board;

/** Has the socket send the board for just as long as it is shown. @param {import("../lib/link.js").Link} link */
export async function followBoard(link) {
  if (document.getElementById("board")) board ??= await orSayIncomplete(import("../board/board.js"));
  board?.start();
  if (board) link.send({ type: "board", shown: Boolean(document.getElementById("board")) });
}

on("click", "button[data-edit]", async ({ dataset }) => {
  const ticket = gate.ticket();
  await (await orSayIncomplete(import("../chat/editing.js")))?.beginEditing(dataset.edit ?? "", ticket);
});

/** A reload has closed the dialog of a queued message. */
export async function resumeEditing() {
  const edit = openEdit.get("edit");
  openEdit.set("edit", null);
  if (edit) await (await orSayIncomplete(import("../chat/editing.js")))?.show(edit);
}

/** For pages such as Fleet, and that of a chat that is gone. */
export async function tendPlainView() {
  if (document.querySelector("[data-poll]")) await orSayIncomplete(import("../lib/polling.js"));
  const card = document.querySelector("[data-unsent-in]");
  if (card instanceof HTMLElement) (await orSayIncomplete(import("../chat/unsent.js")))?.showUnsent(card);
}

const loadPush = () => orSayIncomplete(import("./push.js"));
on("click", "[data-subscribe]", async (/** @type {HTMLButtonElement} */ button) => (await loadPush())?.subscribe(button));
on("htmx:load", "#alerts", async () => (await loadPush())?.markThisDevice());
on("submit", "#settings form", (/** @type {HTMLFormElement} */ signOut, event) => {
  if (!pushedTo.get()) return;
  event.preventDefault();
  void loadPush().then((push) => push?.unsubscribe()).finally(() => signOut.submit());
});
