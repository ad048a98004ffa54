/** Files that are being uploaded, kept in IndexedDB so that a reload can go on. It may be blocked or full. */

const KEPT_FOR = 30 * 24 * 60 * 60 * 1000;

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function open() {
  const request = indexedDB.open(`orca:${document.body.dataset.user}`);
  request.onupgradeneeded = () => request.result.createObjectStore("files");
  const opened = await resultOf(request);
  const abandoned = IDBKeyRange.upperBound(String(Date.now() - KEPT_FOR));
  opened.transaction("files", "readwrite").objectStore("files").delete(abandoned);
  return opened;
}

/** @template T @param {(files: IDBObjectStore) => IDBRequest<T>} ask */
async function use(ask) {
  try {
    return await resultOf(ask((await (database ??= open())).transaction("files", "readwrite").objectStore("files")));
  } catch {
    return undefined;
  }
}

/** Each id begins with its time in milliseconds. */
export const fileStore = {
  put: (/** @type {string} */ id, /** @type {File} */ file) => use((files) => files.put(file, id)),
  /** @returns {Promise<File | undefined>} */
  get: (/** @type {string} */ id) => use((files) => files.get(id)),
  delete: (/** @type {string} */ id) => use((files) => files.delete(id)),
};
