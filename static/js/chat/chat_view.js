/** One chat on screen, from the moment it is committed until another view replaces it. */
import { newId, reload } from "../lib/api.js";
import { Composer } from "./composer.js";
import { optionWaits, showPendingChoices } from "./controls.js";
import { all, morph, one, parse } from "../lib/dom.js";
import { Embeds } from "./embeds.js";
import { restoreCards } from "../lib/forms.js";
import { pendingRows } from "./pending.js";
import { isAttended } from "../lib/presence.js";
import { Reading } from "./reading.js";
import { Successors } from "../shell/slips.js";
import { gate, outbox } from "../lib/state.js";
import { followRunningNode } from "./task_dock.js";
import { Transcript } from "./transcript.js";
import { views } from "./views.js";

/** @import { Frame, Link } from "../lib/link.js" */

const LINGERS_AFTER = 1000; // a chat that is only passed through makes no work
const WARM_EVERY = 5000;
/** A refusal that is true only while the page shows its cause. @type {Record<string, string>} */
const CAUSES = { chat_archived: "#archived", worktree_missing: "[data-gone]", worktree_removed: "[data-gone]" };

export class ChatView {
  #element;
  #link;
  #viewing = newId();
  #watch = "";
  #revision;
  #epoch;
  #transcript;
  #reading;
  #embeds;
  #successors;
  #lingerTimer;
  #holding = false;
  #warmedAt = -Infinity;
  /** The revision before the first change that we had no loaded block for. @type {number | null} */
  #skippedFrom = null;

  /**
   * @param {HTMLElement} element
   * @param {Link} link
   */
  constructor(element, link) {
    this.#element = element;
    this.#link = link;
    this.chat = element.dataset.chat ?? "";
    this.#revision = Number(element.dataset.revision);
    this.#epoch = Number(element.dataset.epoch);
    this.#transcript = new Transcript(this.chat, element);
    this.#transcript.dress(element);
    this.composer = new Composer(element, this.chat, {
      send: () => this.#send(),
      scope: () => element.dataset,
      typed: () => this.#warm(),
    });
    restoreCards(this.chat, element);
    followRunningNode(element);
    this.#successors = new Successors(element);
    this.#reading = new Reading(this.chat, element);
    this.#embeds = new Embeds(this.chat, element, link);
    this.#lingerTimer = setTimeout(() => link.send({ type: "lingering" }), LINGERS_AFTER);
    // What was accepted before this view was drawn is in it, or in its first update.
    for (const { state, opId } of outbox.entries(this.chat)) {
      if (state === "accepted") outbox.confirm(this.chat, opId);
    }
    element.addEventListener("htmx:afterSwap", () => this.#earlierLoaded());
    this.#dropStaleComplaint();
    this.refresh();
    this.watch();
  }

  /** Also the cure for any lost frame: the server sends all that changed since our revision. */
  watch() {
    this.#watch = newId();
    const position = { chat: this.chat, viewing: this.#viewing, revision: this.#revision };
    this.#link.send({ type: "watch", id: this.#watch, ...position });
    this.#embeds.watchAgain();
    if (this.#holding) this.#hold(false);
  }

  /** @param {Frame} frame */
  receive(frame) {
    // A frame for an earlier watch is about another chat, or builds on a frame that we lost.
    if (frame.watch !== this.#watch) return this.#embeds.receive(frame);
    if (frame.type === "heartbeat") return this.#beat();
    if (frame.gone) return this.#gone();
    this.#reading.notice();
    if (!this.#transcript.take(frame)) this.#skippedFrom ??= this.#revision;
    for (const [name, html] of Object.entries(frame.regions ?? {})) {
      const region = one(`[data-region="${name}"]`, this.#element);
      morph(region, [...this.#transcript.dress(parse(html)).childNodes], "innerHTML");
      htmx.process(region);
    }
    if (frame.regions) this.#dropStaleComplaint();
    showPendingChoices();
    followRunningNode(this.#element);
    this.#revision = frame.revision;
    this.#epoch = frame.epoch ?? this.#epoch;
    if (frame.blocks || frame.page) {
      this.#embeds.follow();
      restoreCards(this.chat, this.#element);
    }
    if (frame.blocks || frame.regions || frame.page) this.#successors.mark();
    this.#reading.keep();
    if (frame.blocks || frame.regions || frame.page) this.#confirmShown();
    if (frame.unread && !document.hidden) this.#link.send({ type: "seen", attended: isAttended() });
  }

  /** The draft or the outbox has changed. */
  refresh() {
    this.#reading.notice();
    this.composer.refresh();
    one("[data-outbox]", this.#element).replaceChildren(...pendingRows(this.chat));
    this.#reading.keep();
  }

  /** The page is being hidden or closed. */
  save() {
    this.#reading.remember();
  }

  close() {
    clearTimeout(this.#lingerTimer);
    this.#reading.close();
    this.#link.send({ type: "unwatch" });
  }

  get owner() {
    return { chat: this.chat, epoch: this.#epoch, viewing: this.#viewing };
  }

  #send() {
    const { owner } = this;
    const waits = [...this.composer.waits(), ...optionWaits(this.chat)];
    void outbox.send(this.chat, waits.length ? () => Promise.all(waits).then(() => owner) : owner);
    this.#reading.follow();
  }

  #dropStaleComplaint() {
    const cause = CAUSES[outbox.complaint(this.chat)?.code ?? ""];
    if (cause && !this.#element.querySelector(cause)) outbox.dropComplaint(this.chat);
  }

  /** Typing a message starts the agent. Looking does not, and nor does a `!` command. */
  #warm() {
    if (!/^[^!]/.test(this.composer.field.value)) return;
    if (performance.now() - this.#warmedAt < WARM_EVERY) return;
    this.#warmedAt = performance.now();
    this.#hold(true);
  }

  /** @param {boolean} typed Just now. Otherwise, a new socket is taking over an earlier hold. */
  #hold(typed) {
    this.#holding = true;
    this.#link.send({ type: "hold", typed });
  }

  /** The tab that is deleting it moves on by itself. If it does not, each heartbeat comes here again. */
  #gone() {
    if (!gate.closed && !document.querySelector("#dialog[open] .htmx-request")) reload();
  }

  #beat() {
    this.#link.send({ type: "alive" });
    // A prompt taken over from a closed tab may have been drawn long ago.
    this.#confirmShown();
  }

  #confirmShown() {
    for (const shown of all("[data-op]", this.#element)) outbox.confirm(this.chat, shown.dataset.op ?? "");
  }

  /** That page may have been drawn before a change that we had nowhere to put. */
  #earlierLoaded() {
    this.#transcript.dress(this.#element);
    restoreCards(this.chat, this.#element);
    this.#reading.keep();
    if (this.#skippedFrom === null) return;
    [this.#revision, this.#skippedFrom] = [this.#skippedFrom, null];
    this.watch();
  }
}

views.ChatView = ChatView;
