/** Where the reader is in a transcript: following its end, or at a place that must not move. */
import { all, one } from "../lib/dom.js";
import { rangeOf, showMatch } from "./matches.js";
import { boundedStorage } from "../lib/state.js";

/** @typedef {{block: number, top: number, request?: string}} Place With the waiting request that the reader had seen. */

const OWN = ".log > [data-blocks] > "; // and not those of a transcript inside this one
const NEAR_END = 24; // pixels
const SOUGHT_TOP = 80;

/** @type {import("../core/bounded_storage.js").BoundedStorage<Place>} */
const places = boundedStorage("place", 200, (place) => Number.isFinite(place.block + place.top));

export class Reading {
  #chat;
  #scroller;
  #jump;
  #resizes;
  /** null while following the end. @type {Place | null} */
  #place;
  #ownScroll = -1;
  /** The item that a search has led to, until it is shown. */
  #sought;
  /** The words in it that matched. */
  #find;
  /** The latest waiting request that has been in sight. @type {string | undefined} */
  #seen;

  /**
   * @param {string} chat
   * @param {HTMLElement} view
   */
  constructor(chat, view) {
    this.#chat = chat;
    this.#scroller = one(".scroller", view);
    this.#jump = one("[data-jump]", view);
    this.#sought = view.dataset.sought;
    this.#find = view.dataset.find;
    const [left, request] = [places.get(chat), this.#lastRequest()];
    this.#seen = left?.request;
    const remembered = request && request.id !== this.#seen ? null : left; // a new request is at the end
    this.#place = this.#sought ? { block: Number(view.dataset.soughtBlock), top: SOUGHT_TOP } : (remembered ?? null);
    this.#scroller.addEventListener("scroll", () => this.notice(), { passive: true });
    this.#scroller.addEventListener("click", ({ target }) => {
      const summary = target instanceof Element && target.closest("summary");
      if (summary) this.#stayFor(summary);
    });
    this.#jump.addEventListener("click", () => this.follow());
    this.#resizes = new ResizeObserver(() => this.keep());
    this.#resizes.observe(this.#scroller);
    this.#resizes.observe(one(".log", view));
    this.keep();
  }

  follow() {
    this.#place = null;
    this.keep();
  }

  /** Take in a scroll by the user. Call it before a change, as its event may not have come yet. */
  notice() {
    if (this.#scroller.scrollTop === this.#ownScroll) return;
    this.#place = this.#atEnd() ? null : this.#topPlace();
    this.#scrolled();
  }

  /** Put the reader back after the content has changed. */
  keep() {
    const scroller = this.#scroller;
    const block = this.#place && document.getElementById(`b${this.#place.block}`);
    if (this.#place && block) {
      const isSought = Boolean(this.#sought);
      if (isSought) this.#reveal(block, this.#place);
      const drift = this.#topOf(block) - this.#place.top;
      if (Math.abs(drift) >= 1) scroller.scrollTop += drift;
      // Whoever was led to a waiting request wants to see what comes after their answer.
      if (isSought && block.contains(this.#lastRequest() ?? null) && this.#atEnd()) this.#place = null;
    } else {
      // A place that is not loaded yet: showing the top asks for the page before.
      scroller.scrollTop = this.#place && scroller.querySelector(`${OWN}[data-earlier]`) ? 0 : scroller.scrollHeight;
    }
    this.#scrolled();
  }

  #scrolled() {
    this.#ownScroll = this.#scroller.scrollTop;
    this.#jump.hidden = this.#atEnd();
    const request = this.#lastRequest();
    if (request && this.#topOf(request) < this.#scroller.clientHeight) this.#seen = request.id;
  }

  #lastRequest() {
    return all(".request.open", this.#scroller).at(-1);
  }

  remember() {
    this.notice();
    places.set(this.#chat, this.#atEnd() ? null : this.#place && { ...this.#place, request: this.#seen });
  }

  close() {
    this.remember();
    this.#resizes.disconnect();
  }

  /**
   * @param {HTMLElement} block
   * @param {Place} place
   */
  #reveal(block, place) {
    const item = document.getElementById(`step-${this.#sought}`) ?? document.getElementById(`text-${this.#sought}`) ?? block;
    const match = this.#find ? rangeOf(this.#find, item) : null;
    const innermost = match?.startContainer.parentElement ?? item;
    for (let fold = innermost.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
    item.classList.add("sought");
    if (match) showMatch(match, block);
    // A match near the top of its item is read from there.
    const isFarDown = match && this.#topOf(match) - this.#topOf(item) > this.#scroller.clientHeight / 3;
    place.top -= this.#topOf(isFarDown ? match : item) - this.#topOf(block);
    this.#sought = undefined;
  }

  /** A fold opens under the pointer, even at the end. @param {HTMLElement} summary */
  #stayFor(summary) {
    const block = /** @type {HTMLElement} */ (summary.closest(`${OWN}[data-block]`));
    this.#place = { block: Number(block.dataset.block), top: this.#topOf(block) };
    requestAnimationFrame(() => {
      if (this.#atEnd()) this.#place = null;
    });
  }

  #atEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight < NEAR_END;
  }

  #topPlace() {
    const blocks = all(`${OWN}[data-block]`, this.#scroller);
    const block = blocks.find((each) => this.#topOf(each) + each.offsetHeight > 0) ?? blocks.at(-1);
    return block ? { block: Number(block.dataset.block), top: this.#topOf(block) } : null;
  }

  /** @param {HTMLElement | Range} block */
  #topOf(block) {
    return block.getBoundingClientRect().top - this.#scroller.getBoundingClientRect().top;
  }
}
