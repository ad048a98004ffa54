/** The forms that htmx loads into the page's one dialog. */
import { call, newId } from "./api.js";
import "./dialog_jobs.js";
import { all, on, one, word } from "./dom.js";
import { drafts, gate } from "./state.js";
import { showToast } from "./toast.js";

/** @type {HTMLDialogElement} */
const dialog = one("#dialog");

/**
 * @param {(url: string) => void} go
 * @param {() => import("../chat/composer.js").Composer | undefined} composer The one on screen.
 */
export function startDialogs(go, composer) {
  on("dialog-done", "form", async (_form, { detail }) => {
    dialog.close();
    if (detail.deleted) drafts.take(detail.deleted, drafts.text(detail.deleted));
    if (detail.go) go(detail.go);
    // The message that was gone back to, ready to be changed and sent again. An undo takes it away.
    const prompt = detail.prompt && (await call("GET", `/api/v1/messages/${detail.prompt}`).catch(() => null));
    if (prompt) drafts[detail.undone ? "retract" : "offer"](detail.chat, prompt);
  });
  on("click", "[data-suggest]", ({ dataset }) => {
    const shown = composer();
    if (shown) drafts.offer(shown.key, { text: dataset.suggest ?? "", attachments: [] });
    setTimeout(() => shown?.focus());
  });
}

/** @param {string} url */
export function openDialog(url) {
  if (!gate.closed) htmx.ajax("GET", url, { source: dialog, target: dialog }).catch(() => null);
}

on("click", "button[data-dialog]", ({ dataset }) => openDialog(dataset.dialog ?? ""));

// Enter breaks the line there. A click on the button, so that a disabled one still refuses.
on("keydown", "#dialog textarea", (/** @type {HTMLTextAreaElement} */ { form }, event) => {
  if (event.key !== "Enter" || event.shiftKey || !(event.ctrlKey || event.metaKey)) return;
  if (form) all("button.primary", form).at(-1)?.click();
});

// The dialog that such a button opens would take the place of what was typed.
on("input", "#dialog form", (form) => {
  for (const button of all("[data-leaves]", form)) Object.assign(button, { disabled: true, title: button.dataset.leaves });
});

on("change", "[data-tick-all]", (/** @type {HTMLInputElement} */ { checked }) => {
  for (const box of all("[data-paths] input", dialog)) Object.assign(box, { checked });
});

on("htmx:configRequest", "form", (form, { detail }) => {
  if (detail.verb !== "post") return;
  detail.headers["X-CSRFToken"] = document.body.dataset.csrf;
  // Kept until there is an answer, so that pressing again after a lost one does not do it twice.
  detail.parameters.op_id = form.dataset.opId ??= newId();
  const ticked = all("[data-paths] :checked", form).map((box) => box.getAttribute("value"));
  if (ticked.length) detail.parameters.paths = JSON.stringify(ticked);
});

on("htmx:beforeOnLoad", "form[data-op-id]", (form, { detail }) => {
  if (detail.elt === form && detail.xhr.status < 500) delete form.dataset.opId;
});

on("htmx:afterSwap", "#dialog", (_dialog, event) => {
  if (event.target !== dialog || dialog.open) return;
  dialog.showModal();
  showTitle();
});

// Only by now has htmx focused what has `autofocus`, which scrolls to that.
on("htmx:afterSettle", "#dialog", (_dialog, event) => {
  if (event.target !== dialog) return;
  showTitle();
  // A long form's refusal would lie out of sight, as if the button had done nothing.
  if (event.detail.requestConfig?.verb === "post") dialog.querySelector(".error")?.scrollIntoView({ block: "center" });
});

/** Focusing a button at its foot scrolls its title away, and what it has to say. */
function showTitle() {
  if (document.activeElement?.matches("button[autofocus]")) dialog.scrollTop = 0;
}

for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  on(failure, "button, form, #dialog", (element, { target, detail: { xhr } }) => {
    if (target !== element) return;
    const refused = [403, 404, 503].includes(xhr.status) && xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    const cause = refused ? xhr.responseText : word("unreachable");
    if (!dialog.open || !dialog.contains(element)) return showToast(cause);
    // A toast would lie behind the dialog.
    dialog.querySelector(".error")?.remove();
    const error = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    error.textContent = cause;
    element.lastElementChild?.before(error);
  });
}

// What a closed dialog still holds must not go on asking for news.
on("htmx:beforeRequest", "#dialog:not([open]) [hx-trigger^=every]", (_part, event) => event.preventDefault());

on("click", "dialog [data-close]", (button) => button.closest("dialog")?.close());
// A click on the backdrop. Not for a form, where a slip would lose what was typed.
on("mousedown", "dialog:not(#dialog)", (/** @type {HTMLDialogElement} */ open, { target }) => target === open && open.close());
on("click", "[popover] :is(button, a)", (button) => /** @type {HTMLElement} */ (button.parentElement).hidePopover());
