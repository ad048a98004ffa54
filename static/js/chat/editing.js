/**
 * While a queued message's dialog is open, the server holds the message back. The hold lapses
 * unless it is renewed, so a page that is closed lets the message go, and one that reloads does not.
 */
import { call, complaintOf, newId, Refusal } from "../lib/api.js";
import { one } from "../lib/dom.js";
import { gate, openEdit } from "../lib/state.js";
import { showToast } from "../lib/toast.js";

/** @typedef {{message: string, editor: string}} Edit */

const RENEW_EVERY = 5000;

/** @type {HTMLDialogElement} */
const dialog = one("#dialog");
/** The one whose dialog is open. @type {Edit | null} */
let edit = null;
let renewedAt = 0;
/** A renewal must not overtake the release that follows it. @type {Promise<unknown> | null} */
let renewal = null;

/**
 * @param {Edit} which
 * @param {boolean} open
 */
const tell = ({ message, editor }, open) => call("POST", `/api/v1/messages/${message}/editing`, { editor, open });

/** @param {Edit} which */
const release = (which) => Promise.resolve(renewal).then(() => tell(which, false)).catch(() => null);

/** @param {Edit} which */
const isShown = ({ message }) => dialog.open && dialog.querySelector(`[data-editing="${message}"]`) !== null;

/** @param {Edit} which */
export async function show(which) {
  await htmx.ajax("GET", `/dialogs/messages/${which.message}/text`, { source: dialog, target: dialog }).catch(() => null);
  if (!isShown(which) || edit) return void release(which);
  edit = which;
  openEdit.set("edit", which);
  keepEditing();
}

function endIfClosed() {
  if (!edit || isShown(edit)) return;
  void release(edit);
  edit = null;
  openEdit.set("edit", null);
}

function keepEditing() {
  if (!edit || renewal || Date.now() - renewedAt < RENEW_EVERY) return;
  const renewed = edit;
  renewedAt = Date.now();
  renewal = tell(renewed, true)
    .catch((error) => {
      if (!(error instanceof Refusal && error.code === "not_queued" && isShown(renewed)) || dialog.querySelector(".error")) return;
      const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: error.message });
      one("form", dialog).lastElementChild?.before(line);
    })
    .finally(() => (renewal = null));
}

/**
 * @param {string} message
 * @param {number | null} ticket Taken at the click.
 */
export async function beginEditing(message, ticket) {
  const which = { message, editor: newId() };
  try {
    await tell(which, true);
  } catch (error) {
    return showToast(complaintOf(error).message);
  }
  renewedAt = Date.now();
  await (ticket !== null && gate.admits(ticket) && !dialog.open ? show(which) : release(which));
}

dialog.addEventListener("close", endIfClosed);
dialog.addEventListener("htmx:afterSwap", endIfClosed);
setInterval(keepEditing, 1000);
// A hidden tab's timers may fire only once a minute.
document.addEventListener("heartbeat", keepEditing);
