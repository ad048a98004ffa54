/** The fields of cards and dialogs keep what was typed and ticked, until it has been submitted. */
import { Forms, isValues } from "../core/forms.js";
import { all, on, one, parse, word } from "./dom.js";
import { drafts, boundedStorage } from "./state.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

const CARD = "form[data-answer]";
// One that has only boxes asks for consent, which is given afresh each time.
const DIALOG = "#dialog > form:has(textarea, input:not([type=checkbox], [type=radio], [type=hidden], [type=password]))";

const cards = new Forms(boundedStorage("card", 100, isValues));
const dialogs = new Forms(boundedStorage("dialog", 100, isValues));

/** @param {HTMLElement} form */
const keyOf = (form) => form.dataset.answer ?? form.getAttribute("hx-post") ?? "";

/** @param {HTMLElement} form @returns {Control[]} */
const controlsOf = (form) => all(":is(input, textarea, select):not([type=hidden], [type=file], :disabled)", form);

/** @param {Control} control @returns {import("../core/forms.js").Field} */
function read(control) {
  const secret = control.type === "password" || control.closest("[data-secret]") !== null;
  if (control instanceof HTMLSelectElement) {
    const initial = [...control.options].find((option) => option.defaultSelected) ?? control.options[0];
    return { id: control.name, value: control.value, initial: initial?.value ?? "", secret };
  }
  if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) {
    return { id: `${control.name}=${control.value}`, value: control.checked, initial: control.defaultChecked, secret };
  }
  return { id: control.name, value: control.value, initial: control.defaultValue, secret };
}

/**
 * @param {HTMLElement} form
 * @param {import("../core/forms.js").Values} values
 * @returns {boolean} whether anything changed
 */
function fill(form, values) {
  const stale = controlsOf(form)
    .map((control) => ({ control, ...read(control) }))
    .filter(({ id, value }) => Object.hasOwn(values, id) && values[id] !== value);
  for (const { control, id } of stale) Object.assign(control, { [typeof values[id] === "boolean" ? "checked" : "value"]: values[id] });
  return stale.length > 0;
}

/**
 * Call it whenever the transcript has been drawn.
 * @param {string} chat
 * @param {HTMLElement} view
 */
export function restoreCards(chat, view) {
  for (const form of all(`.request.open ${CARD}`, view)) fill(form, cards.recall(keyOf(form)));
  // The agent stopped waiting, so these words have reached nobody.
  for (const unanswered of all(`.request.interrupted ${CARD}, [data-unanswered]`, view)) {
    const text = cards.forget(unanswered.dataset.unanswered ?? keyOf(unanswered));
    if (text) drafts.giveBack(chat, { text, attachments: [] });
  }
}

/** @param {HTMLElement} form */
export const forgetCard = (form) => cards.forget(keyOf(form));

// On the window, to come after the listeners by which one field changes others.
for (const type of ["input", "change"]) {
  addEventListener(type, ({ target }) => {
    const form = target instanceof Element && target.closest("form");
    if (!form) return;
    if (form.matches(CARD)) cards.note(keyOf(form), controlsOf(form).map(read));
    if (form.matches(DIALOG)) dialogs.note(keyOf(form), controlsOf(form).map(read), form.querySelector(".error") !== null);
  });
}

on("htmx:afterSwap", "#dialog", (dialog, { target }) => {
  const form = target === dialog && all(DIALOG)[0];
  if (!form || !fill(form, dialogs.recall(keyOf(form)))) return;
  const note = one("p", parse('<p class="small dim" role="status"><span></span> <button type="button" class="link"></button></p>'));
  one("span", note).textContent = word("restored");
  one("button", note).textContent = word("startOver");
  one("button", note).onclick = () => {
    dialogs.forget(keyOf(form));
    HTMLFormElement.prototype.reset.call(form);
    note.remove();
  };
  form.firstElementChild?.after(note);
});

on("htmx:beforeOnLoad", DIALOG, (form, { detail: { elt, xhr } }) => {
  if (elt === form && xhr.status < 300 && !parse(xhr.responseText).querySelector(".error")) dialogs.forget(keyOf(form));
});
