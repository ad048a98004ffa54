/** Taking the open file elsewhere: its path to the clipboard, or itself to the user's own editor. */
import { one, word } from "../../lib/dom.js";
import { boundedStorage } from "../../lib/state.js";

/** @typedef {(path: string, line: number, ssh: string) => string} Address The path is absolute, and encoded. */

/** @param {string} scheme @returns {Address} */
const likeVsCode = (scheme) => (path, line, ssh) => `${scheme}://${ssh ? `vscode-remote/ssh-remote+${ssh}` : "file"}${path}:${line}`;

/** Those that take a third argument can open a file over SSH. @type {Record<string, Address>} */
const EDITORS = {
  "VS Code": likeVsCode("vscode"),
  Cursor: likeVsCode("cursor"),
  Windsurf: likeVsCode("windsurf"),
  VSCodium: likeVsCode("vscodium"),
  Zed: (path, line, ssh) => `zed://${ssh ? `ssh/${ssh}` : "file"}${path}:${line}`,
  "IntelliJ IDEA": (path, line) => `idea://open?file=${path}&line=${line}`,
  PyCharm: (path, line) => `pycharm://open?file=${path}&line=${line}`,
};
const ON_THIS_MACHINE = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** The editor, and by each host's id its name for SSH. @type {import("../../core/bounded_storage.js").BoundedStorage<string>} */
const choices = boundedStorage("editor", 50, (choice) => typeof choice === "string");

export class Elsewhere {
  #browser;
  #file;
  #editor;
  #ssh;
  #link;

  /**
   * @param {HTMLElement} browser
   * @param {{path: string, line: number}} file
   */
  constructor(browser, file) {
    this.#browser = browser;
    this.#file = file;
    const { host = "", hostName = "" } = browser.dataset;
    const editor = (this.#editor = /** @type {HTMLSelectElement} */ (one('[name="editor"]', browser)));
    const ssh = (this.#ssh = /** @type {HTMLInputElement} */ (one('[name="ssh"]', browser)));
    editor.append(...Object.keys(EDITORS).map((name) => new Option(name, name, false, name === choices.get("editor"))));
    ssh.value = choices.get(host) ?? (ON_THIS_MACHINE.test(location.hostname) ? "" : hostName);
    editor.oninput = () => this.#choose("editor", editor.value);
    ssh.oninput = () => this.#choose(host, ssh.value);
    this.#link = one("[data-in-editor]", browser);
    this.#link.onclick = () => this.draw(); // the cursor may have moved
    const copy = one('[data-do="copy"]', browser);
    copy.onclick = () => this.#copy(copy);
  }

  draw() {
    const address = EDITORS[this.#editor.value];
    const { path, line } = this.#file;
    const whole = path.startsWith("/") ? path : `${this.#browser.dataset.root}/${path}`;
    const ssh = encodeURIComponent(this.#ssh.value.trim()).replaceAll("%40", "@").replaceAll("%3A", ":");
    this.#ssh.hidden = address.length < 3;
    this.#link.setAttribute("href", address(whole.split("/").map(encodeURIComponent).join("/"), line || 1, ssh));
  }

  /** @param {string} name @param {string} value */
  #choose(name, value) {
    choices.set(name, value);
    this.draw();
  }

  /** @param {HTMLElement} button */
  #copy(button) {
    // The clipboard API is missing over plain HTTP.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", this.#file.path);
      event.preventDefault();
    };
    if (navigator.clipboard) {
      void navigator.clipboard.writeText(this.#file.path);
    } else {
      addEventListener("copy", fill);
      document.execCommand("copy");
      removeEventListener("copy", fill);
    }
    const label = (button.dataset.label ||= button.textContent ?? "");
    button.textContent = word("copied");
    setTimeout(() => (button.textContent = label), 1200);
  }
}
