/** The forms that htmx loads into the page's one dialog. */
import { newId } from "./api.js";
import { on, one, word } from "./dom.js";
import { showToast } from "./toast.js";

/** @type {HTMLDialogElement} */
const dialog = one("#dialog");

/** @param {(url: string) => void} go */
export function startDialogs(go) {
  on("dialog-done", "form", (_form, { detail }) => {
    dialog.close();
    if (detail.go) go(detail.go);
  });
}

on("htmx:configRequest", "form", (form, { detail }) => {
  if (detail.verb !== "post") return;
  detail.headers["X-CSRFToken"] = document.body.dataset.csrf;
  // Kept until there is an answer, so that pressing again after a lost one does not do it twice.
  detail.parameters.op_id = form.dataset.opId ??= newId();
});

on("htmx:beforeOnLoad", "form[data-op-id]", (form, { detail }) => {
  if (detail.elt === form && detail.xhr.status < 500) delete form.dataset.opId;
});

on("htmx:afterSwap", "#dialog", (_dialog, event) => {
  if (event.target === dialog && !dialog.open) dialog.showModal();
});

for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  on(failure, "button, form", (element, { target }) => {
    if (target !== element) return;
    if (!dialog.contains(element)) return showToast(word("unreachable"));
    // A toast would lie behind the dialog.
    dialog.querySelector(".error")?.remove();
    const error = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    error.textContent = word("unreachable");
    element.lastElementChild?.before(error);
  });
}

on("click", "dialog [data-close]", (button) => button.closest("dialog")?.close());
// A click on the backdrop. Not for a form, where a slip would lose what was typed.
on("mousedown", "dialog:not(#dialog)", (/** @type {HTMLDialogElement} */ open, { target }) => target === open && open.close());
on("click", "[popover] button", (button) => /** @type {HTMLElement} */ (button.parentElement).hidePopover());
