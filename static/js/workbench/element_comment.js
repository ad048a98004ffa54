/** The card in which the user comments on a picked element. The comment joins the composer's draft. */
import { newId } from "../lib/api.js";
import { one } from "../lib/dom.js";
import { boundedStorage, drafts } from "../lib/state.js";
import { showGoodNews, showToast } from "../lib/toast.js";
import { ROOMY } from "../panels/panels.js";

/** @typedef {{address: string, selector: string, text: string, html: string, comment: string}} Commented */
/** @typedef {{name: string, element: Commented}} Pick */

/** One that is still being written, by worktree. @type {import("../core/bounded_storage.js").BoundedStorage<Pick>} */
const unfinished = boundedStorage("pick", 20, ({ name, element }) => [name, element.comment].every((each) => typeof each === "string"), () => sessionStorage);

/** The page may report anything at all. The server clips these again, and marks where. */
const clipped = (/** @type {unknown} */ value, /** @type {number} */ most) => (typeof value === "string" ? value.slice(0, most) : "");

export class ElementComment {
  #form;
  #field;
  #side;

  /**
   * @param {HTMLFormElement} form
   * @param {import("../panels/side.js").Side} side
   * @param {() => void} ended
   */
  constructor(form, side, ended) {
    this.#form = form;
    this.#side = side;
    const field = (this.#field = /** @type {HTMLTextAreaElement} */ (one("textarea", form)));
    field.oninput = () => this.#keep(unfinished.get(side.worktree));
    field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey) return;
      event.preventDefault();
      form.requestSubmit();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#add();
    };
    form.onreset = () => {
      unfinished.set(side.worktree, null);
      form.hidden = true;
      ended();
    };
    const left = unfinished.get(side.worktree);
    field.value = left?.element.comment ?? "";
    if (left) this.#keep(left);
  }

  /**
   * What was typed for an earlier pick stays.
   * @param {string} address
   * @param {Record<string, unknown>} reported
   */
  begin(address, { name, selector, text, html, isLow }) {
    const element = { address, selector: clipped(selector, 600), text: clipped(text, 600), html: clipped(html, 2100), comment: "" };
    this.#keep({ name: clipped(name, 80), element });
    this.#form.toggleAttribute("data-above", isLow === true);
    this.#field.focus();
  }

  /** Words that were typed are given up only by the Cancel button. */
  cancelIfBlank() {
    if (!this.#field.value) this.#form.reset();
  }

  /** @param {Pick | undefined} pick */
  #keep(pick) {
    if (!pick) return;
    unfinished.set(this.#side.worktree, { name: pick.name, element: { ...pick.element, comment: this.#field.value } });
    one("code", this.#form).textContent = pick.name;
    this.#form.hidden = false;
  }

  #add() {
    const { worktree, view } = this.#side;
    const [pick, key] = [unfinished.get(worktree), view.dataset.chat ?? "new"];
    const { most, tooMany = "", added = "" } = this.#form.dataset;
    if (!pick?.element.comment.trim()) return;
    if (drafts.attachments(key).filter(({ element }) => element).length >= Number(most)) return showToast(tooMany);
    drafts.attach(key, { id: newId(), image: false, ...pick });
    this.#form.reset();
    if (ROOMY.matches) one("#composer textarea", view).focus();
    else showGoodNews(added);
  }
}
