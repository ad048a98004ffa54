/** Transcripts inside the transcript, such as a reviewer's. Each is watched only while it shows. */
import { newId } from "../lib/api.js";
import { all } from "../lib/dom.js";
import { Transcript } from "./transcript.js";

/** @import { Frame, Link } from "../lib/link.js" */

export class Embeds {
  #chat;
  #view;
  #link;
  /** @type {Map<HTMLElement, string>} */
  #watches = new Map();

  /**
   * @param {string} chat
   * @param {HTMLElement} view
   * @param {Link} link
   */
  constructor(chat, view, link) {
    this.#chat = chat;
    this.#view = view;
    this.#link = link;
    view.addEventListener("toggle", () => this.follow(), true);
  }

  follow() {
    if (!this.#view.isConnected) return;
    const showing = all("[data-embed]", this.#view).filter((embed) => !embed.closest("details:not([open])"));
    for (const embed of this.#watches.keys()) {
      if (showing.includes(embed)) continue;
      this.#watches.delete(embed);
      this.#link.send({ type: "unembed", chat: embed.dataset.embed });
    }
    for (const embed of showing.filter((each) => !this.#watches.has(each))) {
      const id = newId();
      this.#watches.set(embed, id);
      this.#link.send({ type: "embed", id, chat: embed.dataset.embed, revision: Number(embed.dataset.revision ?? 0) });
    }
  }

  watchAgain() {
    this.#watches.clear();
    this.follow();
  }

  /** @param {Frame} frame */
  receive(frame) {
    for (const [embed, id] of this.#watches) {
      if (id !== frame.watch) continue;
      new Transcript(this.#chat, embed).take(frame);
      embed.dataset.revision = frame.revision;
    }
  }
}
