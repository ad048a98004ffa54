/**
 * A dialog whose request has become a job on a worktree. It shows how far the job is, and leaving it
 * by Cancel or Escape cancels the job. Until its answer comes, a form knows its request only by `op_id`.
 */
import { answerTo, call, complaintOf, newId } from "./api.js";
import { morph, on, one, word } from "./dom.js";
import { fetched } from "../panels/panels.js";
import { showToast } from "./toast.js";

const LOOK_EVERY = 700;
const SENT = "form[data-op-id]";

/** @type {HTMLDialogElement} */
const dialog = one("#dialog");
/** @type {WeakSet<Element>} */
const unanswered = new WeakSet();
/** @type {WeakSet<Element>} */
const watched = new WeakSet();

const pause = (ms = LOOK_EVERY) => new Promise((resolve) => setTimeout(resolve, ms));
/** @param {any} answer */
const isJob = (answer) => Boolean(answer?.kind && answer.worktree);

on("htmx:beforeSend", `#dialog ${SENT}`, (form, { detail }) => {
  if (detail.elt !== form) return;
  unanswered.add(form);
  detail.xhr.addEventListener("loadend", () => unanswered.delete(form));
  void showProgress(form);
});

// A form that is drawn with an op_id was told that its job is still running.
on("htmx:afterSwap", "#dialog", () => {
  const form = dialog.querySelector(SENT);
  if (form instanceof HTMLElement) void showProgress(form);
});

on("click", `#dialog ${SENT} [data-close]`, () => leave(cancel));
dialog.addEventListener("cancel", () => leave(cancel));
on("click", "[data-keep-running]", () => {
  leave(reportFailure);
  dialog.close();
});

/** @param {HTMLElement} form */
async function showProgress(form) {
  if (watched.has(form)) return;
  watched.add(form);
  const { opId = "" } = form.dataset;
  const isWaiting = () => form.isConnected && form.dataset.opId === opId && dialog.open;
  let job = null;
  await pause();
  while (isWaiting()) {
    job ??= await answerTo(opId).catch(() => null);
    const drawn = isJob(job) && (await fetched(`/worktree-jobs/${job.id}/progress`));
    if (!isWaiting()) break; // its answer came meanwhile, and sending the form now would do it twice
    const [old, fresh] = [form, drawn || form].map((each) => each.querySelector("[data-progress]"));
    if (fresh && old) morph(old, fresh, "outerHTML");
    else if (fresh) form.lastElementChild?.before(fresh);
    // It has ended after its request gave up waiting. The same request now brings its outcome.
    else if (drawn && !unanswered.has(form)) /** @type {HTMLFormElement} */ (form).requestSubmit();
    await pause();
  }
  watched.delete(form);
}

/** @param {(answer: any) => Promise<void>} then Gets what the server recorded, if the request took effect. */
function leave(then) {
  const form = dialog.querySelector(SENT);
  if (!(form instanceof HTMLElement) || !form.dataset.opId) return;
  // What comes back would open the dialog again, or take the place of another.
  form.addEventListener("htmx:beforeOnLoad", (event) => /** @type {CustomEvent} */ (event).detail.xhr.status !== 204 && event.preventDefault());
  recorded(form, form.dataset.opId)
    .then((answer) => answer && then(answer))
    .catch((error) => showToast(complaintOf(error).message));
}

/**
 * The request may still be on its way.
 * @param {HTMLElement} form
 * @param {string} opId
 */
async function recorded(form, opId) {
  for (;;) {
    const last = !unanswered.has(form);
    const answer = await answerTo(opId);
    if (answer || last) return answer;
    await pause(50);
  }
}

/** @param {any} answer */
async function cancel(answer) {
  if (isJob(answer)) await call("POST", `/api/v1/worktree-jobs/${answer.id}/cancel`, { op_id: newId() });
  else if (answer.clone) await call("POST", `/api/v1/clones/${answer.clone}/cancel`, { op_id: newId() });
  else showToast(word("tooLate"));
}

/** @param {any} job */
async function reportFailure(job) {
  while (["waiting", "running"].includes(job.state)) {
    await pause();
    job = await call("GET", `/api/v1/worktree-jobs/${job.id}`).catch(() => job);
  }
  if (job.error && !job.cancelled) showToast(job.error);
}
