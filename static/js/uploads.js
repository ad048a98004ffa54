/** Files on their way into a draft. Each belongs to the composer it was given to, wherever the user goes. */
import { call, complaintOf, newId } from "./api.js";
import { word } from "./dom.js";
import { drafts } from "./state.js";
import { showToast } from "./toast.js";

/** @typedef {{key: string, name: string, stop: AbortController, done: Promise<void>}} Upload */

const MOST_BYTES = Number(document.body.dataset.attachmentBytes);

/** @type {Set<Upload>} */
const uploads = new Set();

/** @param {string} key */
export const uploadsFor = (key) => [...uploads].filter((upload) => upload.key === key);

/**
 * @param {string} key
 * @param {File} file
 */
export function upload(key, file) {
  if (file.size > MOST_BYTES) return showToast(word("tooLarge", { name: file.name, limit: MOST_BYTES / 2 ** 20 }));
  const form = new FormData();
  form.set("op_id", newId());
  form.set("file", file);
  const stop = new AbortController();
  const done = call("POST", "/api/v1/attachments", form, stop.signal)
    .then((attachment) => drafts.attach(key, attachment))
    .catch((error) => {
      if (stop.signal.aborted) return;
      const complaint = complaintOf(error);
      throw { code: complaint.code, message: `${file.name}: ${complaint.message}` };
    })
    .finally(() => {
      uploads.delete(pending);
      drafts.onChange(key);
    });
  const pending = { key, name: file.name, stop, done };
  uploads.add(pending);
  done.catch((complaint) => showToast(complaint.message));
  drafts.onChange(key);
}
