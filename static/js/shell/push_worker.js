/** The service worker. It shows alerts and opens them, and never touches a request. */
/** @type {any} */
const worker = self;

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("push", (/** @type {any} */ event) => {
  const { id, title, text, url } = event.data.json();
  // The tag makes a repeat take the place of the first, in silence.
  event.waitUntil(worker.registration.showNotification(title, { body: text, tag: id, data: url, icon: "/static/icons/192.png" }));
});

worker.addEventListener("notificationclick", (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(show(new URL(event.notification.data)));
});

/** On this worker's own origin, where the browser is signed in. @param {URL} url */
async function show({ pathname, search }) {
  const pages = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const shell = pages.find((/** @type {{url: string}} */ page) => /^\/(chats\/|$)/.test(new URL(page.url).pathname));
  if (!shell) return worker.clients.openWindow(pathname + search);
  shell.postMessage({ go: pathname + search });
  return shell.focus();
}
