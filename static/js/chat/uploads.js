/**
 * Files on their way into a draft. Each belongs to the composer it was given to, wherever the user
 * goes. The draft lists it from the start, so an upload that was cut short is taken up again.
 */
import { answerTo, call, complaintOf, newId, Refusal } from "../lib/api.js";
import { word } from "../lib/dom.js";
import { fileStore } from "../lib/file_store.js";
import { drafts } from "../lib/state.js";
import { showToast } from "../lib/toast.js";

/** @import { Arriving } from "../core/drafts.js" */

const MOST_BYTES = Number(document.body.dataset.attachmentBytes);

/** Those under way, by op_id. @type {Map<string, {stop: AbortController, done: Promise<void>}>} */
const uploads = new Map();
/** @type {Map<string, File>} */
const files = new Map();

/** @param {Arriving} arriving */
export const isUploading = ({ opId }) => uploads.has(opId);

/**
 * @param {string} key
 * @param {File} file
 */
export function upload(key, file) {
  if (file.size > MOST_BYTES) return showToast(word("tooLarge", { name: file.name, limit: MOST_BYTES / 2 ** 20 }));
  const opId = `${Date.now()}-${newId()}`;
  files.set(opId, file);
  void fileStore.put(opId, file);
  drafts.expect(key, { opId, name: file.name });
  void begin(key, { opId, name: file.name });
}

/**
 * Begins again any that was cut short.
 * @param {string} key
 * @returns {Promise<void>[]} one for each file that the draft lacks, which may reject with a complaint
 */
export function finishUploads(key) {
  return drafts.arriving(key).map((arriving) => uploads.get(arriving.opId)?.done ?? begin(key, arriving));
}

/**
 * @param {string} key
 * @param {Arriving} arriving
 * @param {import("../core/drafts.js").Attachment} [attachment] What it became, if anything.
 */
export function endUpload(key, { opId }, attachment) {
  uploads.get(opId)?.stop.abort();
  files.delete(opId);
  void fileStore.delete(opId);
  drafts.arrive(key, opId, attachment);
}

/**
 * @param {string} key
 * @param {Arriving} arriving
 */
function begin(key, arriving) {
  const stop = new AbortController();
  // One after another, since a message has its files in the order in which they were stored.
  const earlier = drafts.arriving(key).map(({ opId }) => uploads.get(opId)?.done);
  const done = Promise.allSettled(earlier)
    .then(() => send(arriving.opId, stop.signal))
    .then((attachment) => endUpload(key, arriving, attachment))
    .catch((error) => {
      if (stop.signal.aborted) return;
      if (error instanceof Refusal) endUpload(key, arriving);
      const complaint = complaintOf(error);
      throw { code: complaint.code, message: `${arriving.name}: ${complaint.message}` };
    })
    .finally(() => {
      uploads.delete(arriving.opId);
      drafts.onChange(key);
    });
  uploads.set(arriving.opId, { stop, done });
  done.catch((complaint) => showToast(complaint.message));
  drafts.onChange(key);
  return done;
}

/**
 * @param {string} opId The same at each try, so the file is stored once.
 * @param {AbortSignal} signal
 */
async function send(opId, signal) {
  const file = files.get(opId) ?? (await fileStore.get(opId));
  if (!file) {
    const attachment = await answerTo(opId);
    if (!attachment) throw new Refusal({ code: "uploadLost", message: word("uploadLost") });
    return attachment;
  }
  const form = new FormData();
  form.set("op_id", opId);
  form.set("file", file);
  return call("POST", "/api/v1/attachments", form, signal);
}
