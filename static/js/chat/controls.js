/**
 * The buttons, pickers and cards that the server draws. Each names its own chat, message or
 * request in its address, so it cannot act on another. One marked `data-gated` can make an agent
 * do something, and is dead while the gate is closed.
 */
import { answerTo, call, complaintOf, newId, Refusal } from "../lib/api.js";
import { all, on, one, word } from "../lib/dom.js";
import { forgetCard } from "../lib/forms.js";
import { drafts, gate } from "../lib/state.js";
import { hideToast, showToast } from "../lib/toast.js";

/** @type {Set<string>} */
const inFlight = new Set();
/** @type {Set<{url: string, choice: Record<string, string>, done: Promise<unknown>}>} */
const optionChanges = new Set();

/**
 * @param {"POST" | "PATCH"} method
 * @param {string} url
 * @param {object} body
 * @returns {Promise<any>} the answer, or null
 */
export async function act(method, url, body) {
  const request = JSON.stringify([url, body]);
  if (inFlight.has(request)) return null;
  inFlight.add(request);
  hideToast();
  const fields = { op_id: newId(), ...body };
  try {
    return await call(method, url, fields);
  } catch (error) {
    // A lost answer may hold the only copy of a withdrawn prompt.
    const answer = error instanceof Refusal ? null : await answerTo(fields.op_id).catch(() => null);
    if (!answer) showToast(complaintOf(error).message);
    return answer;
  } finally {
    inFlight.delete(request);
  }
}

// In the capture phase, to come before every other listener, htmx's included.
document.addEventListener(
  "click",
  (event) => {
    if (gate.closed && event.target instanceof Element && event.target.closest("button[data-gated]")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  true,
);

on("click", "button[data-post], button[data-patch]", async (button) => {
  const { post, patch, body = "{}", text, opId, givesBack } = button.dataset;
  const fields = { ...JSON.parse(body), ...(text && { text, op_id: opId }) };
  if (post && "gated" in button.dataset && !(await mayGo(button))) return;
  const answer = await act(post ? "POST" : "PATCH", post ?? patch ?? "", fields);
  button.dispatchEvent(new Event("acted", { bubbles: true }));
  if (!answer || givesBack === undefined) return;
  for (const message of (answer.withdrawn ?? [answer]).reverse()) drafts.giveBack(message.chat, message);
});

on("change", "[data-options] select", async (/** @type {HTMLSelectElement} */ picker) => {
  const url = picker.parentElement?.dataset.options ?? "";
  const choice = { [picker.name]: picker.value };
  // One at a time: arrow keys make a change of every option on the way, and the last must win.
  const earlier = Promise.all(changesTo(url));
  const change = { url, choice, done: gate.closed ? Promise.resolve(null) : earlier.then(() => act("PATCH", url, choice)) };
  optionChanges.add(change);
  if (!(await change.done)) for (const option of picker.options) option.selected = option.defaultSelected;
  optionChanges.delete(change);
});

/** A push that was drawn before a choice reached the server must not put its picker back. */
export function showPendingChoices() {
  for (const { url, choice } of optionChanges) {
    for (const [name, value] of Object.entries(choice)) {
      for (const picker of all(`[data-options="${url}"] [name="${name}"]`)) Object.assign(picker, { value });
    }
  }
}

/** @param {string} chat Its id or its address. */
const changesTo = (chat) => [...optionChanges].filter(({ url }) => url.includes(chat)).map(({ done }) => done);

/** Retry and its like start a turn, so they wait for options as a prompt does. @param {HTMLElement} button */
export async function mayGo(button) {
  const ticket = gate.ticket();
  const chat = button.closest("[data-chat]")?.getAttribute("data-chat");
  const changed = await Promise.all(chat ? changesTo(chat) : []);
  return changed.every(Boolean) && ticket !== null && gate.admits(ticket);
}

/**
 * A prompt sent just after a switch to plan mode must not overtake it, nor go without it.
 * @param {string} chat
 */
export function optionWaits(chat) {
  return changesTo(chat).map(async (done) => {
    if (!(await done)) throw { code: "optionFailed" };
  });
}

on("submit", "form[data-answer]", async (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  if (gate.closed) return;
  const answers = Object.fromEntries(all("[data-question]", form).map((q) => [q.dataset.question, answersTo(q)]));
  const note = new FormData(form).get("note") ?? "";
  if (await act("POST", form.dataset.answer ?? "", { decision: event.submitter.value, answers, note })) forgetCard(form);
});

// Enter would press the form's first button, and so allow the very thing that the note objects to.
on("keydown", "form[data-answer] [name=note]", (/** @type {HTMLInputElement} */ note, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  // With Ctrl and Shift, it is the key that allows.
  if (note.value.trim() && !event.shiftKey) one("[value=deny]", note.form ?? undefined).click();
});

// Where there is one answer, a choice and typed words each take the other's place.
on("input", "[data-question]:has([type=radio])", (question, { target }) => {
  for (const other of all("input", question)) {
    if (other !== target) Object.assign(other, other.matches("[type=radio]") ? { checked: false } : { value: "" });
  }
});

/** @param {HTMLElement} question */
function answersTo(question) {
  /** @type {HTMLInputElement[]} */
  const given = all(":checked, [type=text], [type=password]", question);
  return given.map((input) => input.value.trim()).filter(Boolean);
}

on("click", "[data-copy]", async (button) => {
  const code = one("code", button.parentElement ?? undefined);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(code.textContent ?? "");
  } else {
    // The clipboard API is missing over plain HTTP.
    getSelection()?.selectAllChildren(code);
    document.execCommand("copy");
    getSelection()?.removeAllRanges();
  }
  const label = (button.dataset.copy ||= button.textContent ?? "");
  button.textContent = word("copied");
  setTimeout(() => (button.textContent = label), 1200);
});
