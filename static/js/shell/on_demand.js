/** The parts of the shell that a first load does without. */
import { on } from "../lib/dom.js";
import { wasLeftOpen } from "../panels/panels.js";
import { gate, openEdit } from "../lib/state.js";

/** @typedef {import("../panels/changes.js").ChangesPanel} ChangesPanel */

/** @template M @param {Promise<M>} module */
function orSayIncomplete(module) {
  return module.catch(() => void (document.documentElement.dataset.incomplete = ""));
}

/** @param {HTMLElement} view */
export async function loadViewFor(view) {
  const { dataset } = view;
  if (dataset.chat) await orSayIncomplete(import("../chat/chat_view.js"));
  if (view.querySelector("#board")) await orSayIncomplete(import("../board/board.js"));
  if ("newChat" in dataset) await orSayIncomplete(import("../chat/new_chat_view.js"));
}

/**
 * Makes the view's Changes panel when it is first wanted.
 * @param {HTMLElement} view
 * @param {(() => import("../core/outbox.js").Owner) | null} owner
 * @param {(panel: ChangesPanel) => void} made
 */
export function offerChanges(view, owner, made) {
  const panel = view.querySelector("#changes");
  if (!(panel instanceof HTMLElement)) return;
  const waiting = new AbortController();
  const make = async (/** @type {HTMLElement | undefined} */ pressed) => {
    const module = await orSayIncomplete(import("../panels/changes.js"));
    if (!module || !view.isConnected) return;
    if (!waiting.signal.aborted) made(new module.ChangesPanel(view, owner));
    waiting.abort();
    pressed?.click();
  };
  const listen = (/** @type {Event} */ { target }) => {
    const button = target instanceof Element && target.closest("[data-changes], [data-turn]");
    if (button instanceof HTMLElement) void make(button);
  };
  view.addEventListener("click", listen, { signal: waiting.signal });
  if (wasLeftOpen(panel)) void make(undefined);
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

/** For the Fleet page, and that of a chat that is gone. */
export async function tendPlainView() {
  if (document.querySelector("[data-poll]")) await orSayIncomplete(import("../lib/polling.js"));
  const card = document.querySelector("[data-unsent-in]");
  if (card instanceof HTMLElement) (await orSayIncomplete(import("../chat/unsent.js")))?.showUnsent(card);
}
