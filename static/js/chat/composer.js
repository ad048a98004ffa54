/** The text field and its attachments. It mirrors one draft, and no push from the server touches it. */
import { Completions } from "./completions.js";
import { isCommand } from "../core/drafts.js";
import { codeSpans, one, parse, word } from "../lib/dom.js";
import { drafts, outbox } from "../lib/state.js";
import { hideStaleToast } from "../lib/toast.js";
import { endUpload, finishUploads, isUploading, upload } from "./uploads.js";

const TOUCH = matchMedia("(pointer: coarse)");
const ABOUT_THE_MODE = ["sandbox_required", "sandbox_unavailable"];

export class Composer {
  #error;
  #chips;
  #chipsShown = "";

  /**
   * @param {HTMLElement} view
   * @param {string} key
   * @param {{send: () => unknown, scope: () => import("./completions.js").Scope, typed?: () => void}} host
   */
  constructor(view, key, { send, scope, typed }) {
    this.key = key;
    /** @type {HTMLFormElement} */
    this.form = one("#composer", view);
    /** @type {HTMLTextAreaElement} */
    this.field = one("textarea", this.form);
    this.#error = one("#composer-error", view);
    this.#chips = one("[data-attachments]", view);
    const completions = new Completions(this.field, scope);

    this.field.addEventListener("input", () => {
      drafts.type(key, this.field.value);
      if (!this.field.value) outbox.dropComplaint(key);
      typed?.();
    });
    this.field.addEventListener("keydown", (event) => {
      if (completions.takes(event)) return;
      const breaksLine = event.shiftKey || (TOUCH.matches && !event.ctrlKey && !event.metaKey);
      if (event.key !== "Enter" || breaksLine) return;
      event.preventDefault();
      this.form.requestSubmit();
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      completions.close();
      hideStaleToast();
      send();
      this.focus();
    });
    this.form.addEventListener("change", ({ target }) => {
      const isMode = target instanceof HTMLSelectElement && target.name === "permission_mode";
      if (isMode && ABOUT_THE_MODE.includes(outbox.complaint(key)?.code ?? "")) outbox.dropComplaint(key);
    });
    this.#acceptFiles(view);
    // A panel or the window may change its width. Not at once, since fitting it is a resize too.
    new ResizeObserver(() => requestAnimationFrame(() => this.#fitField())).observe(this.field);
    // The user may have begun to type before the scripts had loaded.
    if (this.field.value) drafts.type(key, drafts.text(key) + this.field.value);
    finishUploads(key);
    this.refresh();
  }

  /** What a send must wait for. Each rejects with a complaint. */
  waits() {
    return finishUploads(this.key);
  }

  focus() {
    if (!TOUCH.matches) this.field.focus();
  }

  refresh() {
    const text = drafts.text(this.key);
    if (this.field.value !== text) {
      // What comes back goes ahead of the user's words, among which the caret stays.
      const afterCaret = this.field.value.length - this.field.selectionEnd;
      this.field.value = text;
      this.field.selectionStart = this.field.selectionEnd = Math.max(0, text.length - afterCaret);
    }
    this.form.toggleAttribute("data-command", isCommand(text));
    this.#fitField();
    this.#showChips();
    this.form.ariaBusy = String(outbox.isWaiting(this.key));
    const complaint = outbox.complaint(this.key);
    this.#error.hidden = !complaint;
    this.#error.dataset.code = complaint?.code ?? "";
    this.#error.replaceChildren(...codeSpans(complaint ? (complaint.message ?? word(complaint.code)) : ""));
  }

  #fitField() {
    // Measuring would lay out the whole view, and an empty field needs none.
    if (!this.field.value) return this.field.style.removeProperty("height");
    // The form keeps its height meanwhile, or the transcript above would lose its scroll position.
    this.form.style.minHeight = `${this.form.offsetHeight}px`;
    this.field.style.height = "auto";
    this.field.style.height = `${this.field.scrollHeight}px`;
    this.form.style.minHeight = "";
  }

  #showChips() {
    const [attached, arriving] = [drafts.attachments(this.key), drafts.arriving(this.key)];
    const shown = JSON.stringify([attached, arriving, arriving.map(isUploading)]);
    if (shown === this.#chipsShown) return;
    this.#chipsShown = shown;
    const grows = attached.length + arriving.length > this.#chips.childElementCount;
    this.#chips.replaceChildren(
      ...attached.map(({ id, name, image, element }) =>
        this.#chip(name, () => drafts.detach(this.key, id), image ? `/attachments/${id}` : "", element?.comment),
      ),
      ...arriving.map((file) =>
        this.#chip(`${file.name} · ${word(isUploading(file) ? "uploading" : "notUploaded")}`, () => endUpload(this.key, file), ""),
      ),
    );
    if (grows) this.#chips.scrollTop = this.#chips.scrollHeight;
  }

  /**
   * @param {string} name
   * @param {() => void} remove
   * @param {string} picture
   */
  #chip(name, remove, picture, comment = "") {
    const chip = parse('<span class="chip row small"><span class="clip"></span><button type="button" class="icon">×</button></span>');
    const [label, button] = [one(".clip", chip), one("button", chip)];
    label.textContent = name;
    if (picture) label.before(Object.assign(new Image(), { src: picture, alt: "" }));
    if (comment) label.after(Object.assign(document.createElement("q"), { textContent: comment, title: comment }));
    button.ariaLabel = word("remove", { name });
    button.onclick = () => {
      remove();
      this.focus();
    };
    return chip;
  }

  /** @param {HTMLElement} view */
  #acceptFiles(view) {
    const take = (/** @type {FileList | null | undefined} */ files) => {
      for (const file of files ?? []) upload(this.key, file);
      this.focus();
    };
    /** @type {HTMLInputElement} */
    const picker = one("[type=file]", view);
    one("[data-attach]", view).addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      take(picker.files);
      picker.value = "";
    });
    this.field.addEventListener("paste", (event) => {
      const { files, types = [] } = event.clipboardData ?? {};
      // Office programs put a picture of the copied text beside the text.
      if (!files?.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      take(files);
    });
    view.addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      view.toggleAttribute("data-dropping", true);
    });
    view.addEventListener("dragleave", () => view.removeAttribute("data-dropping"));
    view.addEventListener("drop", (event) => {
      view.removeAttribute("data-dropping");
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      take(event.dataTransfer.files);
    });
  }
}
