/**
 * Edits that are not saved yet: one for each file, which all tabs share. They are kept in IndexedDB,
 * where they take no room from the drafts of messages.
 */

/**
 * @typedef {object} Edit
 * @property {string} text
 * @property {string} base The file's text when the edit began.
 * @property {string} version That of `base`.
 * @typedef {[worktree: string, path: string]} Key
 * @typedef {(edit: Edit | undefined) => Edit | undefined} Change
 */

const NAME = `orca:${document.body.dataset.user}:unsaved`;
const otherTabs = new BroadcastChannel(NAME);
const news = new EventTarget();
/** What is on its way to the database, or was refused by it. @type {Map<string, Edit | undefined>} */
const held = new Map();
/** @type {Promise<IDBDatabase> | undefined} */
let database;

otherTabs.onmessage = ({ data }) => news.dispatchEvent(new CustomEvent("change", { detail: data }));
addEventListener("beforeunload", (event) => [...held.values()].some(Boolean) && event.preventDefault());

/** @param {(elsewhere: Key | null) => unknown} listener Gets the key if another tab made the change. @param {AbortSignal} signal */
export function onChange(listener, signal) {
  news.addEventListener("change", (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
}

/** @param {Key} key @returns {Promise<Edit | undefined>} */
export async function recall(key) {
  const stored = await transact("readonly", (edits) => edits.get(key));
  return held.has(key.join()) ? held.get(key.join()) : stored?.result;
}

/** @param {Key} key @param {Edit | undefined} edit @returns {Promise<boolean>} whether it will outlast the page */
export async function keep(key, edit) {
  held.set(key.join(), edit);
  const stored = await transact("readwrite", (edits) => {
    const request = put(edits, key, edit);
    edits.transaction.commit(); // so that it needs this page no longer
    return request;
  });
  if (stored && held.get(key.join()) === edit) held.delete(key.join());
  announce(key);
  return Boolean(stored);
}

/** In one step, since another tab may be typing. @param {Key} key @param {Change} change */
export async function amend(key, change) {
  if (held.has(key.join())) return void (await keep(key, change(held.get(key.join()))));
  await transact("readwrite", (edits) => {
    const read = edits.get(key);
    read.onsuccess = () => put(edits, key, change(read.result));
    return read;
  });
  announce(key);
}

/** @param {string} worktree */
export async function pathsIn(worktree) {
  const stored = await transact("readonly", (edits) => edits.getAllKeys(IDBKeyRange.bound([worktree], [worktree, []])));
  const paths = new Set(/** @type {Key[]} */ (stored?.result ?? []).map(([, path]) => path));
  for (const [key, edit] of held) if (key.startsWith(worktree)) paths[edit ? "add" : "delete"](key.slice(worktree.length + 1));
  return [...paths].sort();
}

/** @param {IDBObjectStore} edits @param {Key} key @param {Edit | undefined} edit @returns {IDBRequest} */
const put = (edits, key, edit) => (edit ? edits.put(edit, key) : edits.delete(key));

/** @param {Key} key */
function announce(key) {
  otherTabs.postMessage(key);
  news.dispatchEvent(new CustomEvent("change"));
}

/**
 * @param {IDBTransactionMode} mode
 * @param {(edits: IDBObjectStore) => IDBRequest} ask
 * @returns {Promise<IDBRequest | undefined>} nothing if the database is blocked or full
 */
async function transact(mode, ask) {
  try {
    const transaction = (await (database ??= open())).transaction("edits", mode);
    const request = ask(transaction.objectStore("edits"));
    return await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: () => resolve(request), onabort: reject }));
  } catch {
    return (database = undefined);
  }
}

/** @returns {Promise<IDBDatabase>} */
function open() {
  const request = indexedDB.open(NAME);
  request.onupgradeneeded = () => request.result.createObjectStore("edits");
  return new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));
}
