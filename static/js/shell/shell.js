/** The entry point: one view at a time, one socket, and the wiring between them. */
import { checkSignedIn, reload } from "../lib/api.js";
import { drawAttention } from "./attention.js";
import "../chat/controls.js";
import "./slips.js";
import { setServerTime, showElapsed, showTimes } from "../lib/clock.js";
import { startCommands } from "./commands.js";
import { startDialogs } from "../lib/dialogs.js";
import { one, titleOf, word } from "../lib/dom.js";
import { focusView, keepFocus } from "./focus.js";
import { Link } from "../lib/link.js";
import { startNavigation } from "./navigation.js";
import { board, followBoard, offerSide, resumeEditing, side, tendPlainView } from "./on_demand.js";
import { markRows, showFeed } from "./sidebar.js";
import { drafts, gate, outbox } from "../lib/state.js";
import { showToast } from "../lib/toast.js";
import { draftKeyOf, endTypeAhead, isTypingAhead, typeAheadFor } from "./type_ahead.js";
import { views } from "../chat/views.js";

/** @import { ChatView } from "../chat/chat_view.js" */
/** @import { NewChatView } from "../chat/new_chat_view.js" */

const SLEPT_AFTER = 5000;

/** @type {ChatView | NewChatView | null} */
let view = null;
const chatView = () => (views.ChatView && view instanceof views.ChatView ? view : null);
/** A reload that has just failed to bring the server's release would fail again, for ever. */
let reloadMayHelp = !performance.getEntriesByType("navigation").some((load) => "type" in load && load.type === "reload");

const link = new Link(document.body.dataset.release ?? "", {
  opened() {
    chatView()?.watch();
    void followBoard(link);
    void outbox.settleDoubts();
  },
  refused: checkSignedIn,
  status: (online) => document.body.toggleAttribute("data-offline", !online),
  frame(frame) {
    reloadMayHelp = true;
    if (frame.type === "heartbeat") setServerTime(frame.now);
    if (frame.type === "heartbeat") document.dispatchEvent(new Event("heartbeat"));
    // The user's roles have changed, and with them what the page may offer.
    if (frame.type === "heartbeat" && frame.access !== document.body.dataset.access) return reload();
    if (frame.type === "feed") showFeed(frame.html);
    else if (frame.type === "board") board?.show(frame.html);
    else chatView()?.receive(frame);
    side?.follow();
    keepFocus();
    if (frame.type === "feed" || frame.regions) noteWhatIsShown();
  },
  gap() {
    link.send({ type: "resync" });
    chatView()?.watch();
  },
  outdated: () => reloadMayHelp && reload(),
});

const go = startNavigation((element, asked) => {
  view?.close(element);
  endTypeAhead();
  one("#view").replaceWith(element);
  htmx.process(element);
  mount(element, asked);
}, aimKeys);

/** What is typed next goes to the chat that the user has asked for. @param {string | null} url */
function aimKeys(url) {
  const key = url && draftKeyOf(url);
  if (key && key !== view?.composer.key && key !== view?.chat) return typeAheadFor(key);
  if (!url && isTypingAhead()) return;
  if (document.activeElement?.matches("a, #type-ahead *")) view?.composer.focus();
  endTypeAhead();
}

/**
 * @param {HTMLElement} element
 * @param {boolean} [asked]
 */
function mount(element, asked = false) {
  view = null;
  if (element.dataset.chat && views.ChatView) view = new views.ChatView(element, link);
  else if ("newChat" in element.dataset && views.NewChatView) view = new views.NewChatView(element, link, go, asked);
  const chat = chatView();
  offerSide(chat && (() => chat.owner));
  void followBoard(link);
  if (!document.querySelector("dialog[open]")) view?.composer.focus();
  markRows();
  noteWhatIsShown();
  if (!view) showTimes(element);
  if (!view && asked && !document.querySelector("dialog[open]")) focusView();
  void tendPlainView();
}

function noteWhatIsShown() {
  drawAttention(chatView()?.chat, go);
}

/** A send makes several changes. They are drawn once, after its request has left. @type {Set<string>} */
const undrawn = new Set();
drafts.onChange = outbox.onChange = (key) => {
  if (undrawn.has(key)) return;
  undrawn.add(key);
  queueMicrotask(() => {
    undrawn.delete(key);
    drawOwn(key);
  });
};

/** @param {string} key Of a draft, or of a chat's outbox. */
function drawOwn(key) {
  if (view?.composer.key === key || view?.chat === key) view.refresh();
  if (!view) void tendPlainView();
  const row = document.getElementById(`chat-${key}`);
  if (row && row.hasAttribute("data-unsent") !== drafts.cameBack(key)) {
    markRows();
    noteWhatIsShown();
  }
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return chatView()?.save();
  link.check();
  noteWhatIsShown();
});
addEventListener("focus", () => htmx.trigger(document.body, "window-focused"));
addEventListener("online", () => link.check());
let tickedAt = Date.now();
setInterval(() => {
  // No event tells of waking from sleep, but the clock jumps.
  if (Date.now() - tickedAt > SLEPT_AFTER) link.check();
  tickedAt = Date.now();
  showElapsed(document);
}, 1000);
setInterval(() => outbox.settleDoubts(), 3000);

outbox.onComplaint = (key) => {
  if (view?.composer.key === key && !gate.closed) return;
  const isGone = outbox.complaint(key)?.code === "not_found";
  showToast(word(isGone ? "notSentGone" : "notSentElsewhere", { title: titleOf(key) }));
};

for (const change of ["agents-changed", "worktree-changed"]) {
  document.addEventListener(change, () => view && !chatView() && go(location.pathname + location.search));
}

// An alert was tapped.
navigator.serviceWorker?.addEventListener("message", ({ data }) => go(data.go));
document.cookie = `orca_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000; samesite=lax`;

startDialogs(go, () => view?.composer);
startCommands(go);
mount(one("#view"));
void resumeEditing();
link.connect();
void outbox.settleDoubts();
