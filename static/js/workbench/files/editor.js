/** Ace, set up for the page's strict policy. Its text always has "\n" between lines. */

const ACE = new URL("../../../vendor/ace/", import.meta.url);
/** The endings of names, for each mode that is in `vendor/ace`. */
const MODES = {
  c_cpp: "c cc cpp cxx h hh hpp m mm",
  csharp: "cs",
  css: "css",
  diff: "diff patch",
  dockerfile: "dockerfile containerfile",
  golang: "go",
  html: "html htm vue svelte astro erb",
  ini: "ini cfg conf editorconfig properties",
  java: "java gradle",
  javascript: "js jsx mjs cjs",
  json: "json jsonc jsonl ipynb",
  kotlin: "kt kts",
  lua: "lua",
  makefile: "makefile mk",
  markdown: "md markdown mdx",
  python: "py pyi",
  ruby: "rb rake gemfile rakefile",
  rust: "rs",
  scss: "scss less",
  sh: "sh bash zsh env",
  sql: "sql",
  swift: "swift",
  toml: "toml",
  tsx: "tsx",
  typescript: "ts mts cts",
  xml: "xml svg plist csproj",
  yaml: "yml yaml",
};
/** Past these, in characters, wrapping would slow each key. */
const [LONGEST_WRAPPED, LONGEST_WRAPPED_LINE] = [200_000, 5000];
/** These would load parts of Ace that we do not have. */
const NOT_OFFERED = ["showSettingsMenu", "gotoline", "openCommandPalette", "openCommandPallete", "modeSelect"];

/** @type {Promise<any> | undefined} */
let loading;

export function loadAce() {
  return (loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: new URL("ace.js", ACE) });
    script.onload = () => {
      const { ace } = /** @type {any} */ (window);
      ace.config.set("useStrictCSP", true);
      ace.config.set("basePath", ACE.pathname);
      resolve(ace);
    };
    script.onerror = (error) => {
      loading = undefined;
      reject(error);
    };
    document.head.append(script);
  }));
}

/** @param {string} text */
export const unixEnded = (text) => text.replace(/\r\n?/g, "\n");

export class Editor {
  #ace;
  #editor;
  #edited;
  #isQuiet = false;
  #marker = 0;

  /**
   * @param {any} ace
   * @param {HTMLElement} place
   * @param {() => void} edited By the user.
   */
  constructor(ace, place, edited) {
    this.#ace = ace;
    this.#edited = edited;
    const editor = (this.#editor = ace.edit(place.appendChild(document.createElement("div")), {
      theme: { cssClass: "ace-orca" },
      showPrintMargin: false,
      showFoldWidgets: false,
      displayIndentGuides: false,
      highlightActiveLine: false,
      enableKeyboardAccessibility: true, // Esc, and then Tab, leaves it
      textInputAriaLabel: place.dataset.label,
    }));
    editor.renderer.setScrollMargin(8, 8);
    editor.commands.removeCommands(Object.fromEntries(NOT_OFFERED.map((name) => [name, name])));
    // These are the page's: the palette, and the Changes panel.
    editor.commands.bindKey({ win: "Ctrl-K", mac: "Command-Shift-G" }, null);
    let isDue = false;
    editor.on("change", () => {
      editor.session.removeMarker(this.#marker);
      if (this.#isQuiet || isDue) return;
      isDue = true;
      // One key may make several changes.
      queueMicrotask(() => {
        isDue = false;
        this.#edited();
      });
    });
  }

  /** @returns {string} */
  get text() {
    return this.#editor.getValue();
  }

  /** @returns {number} */
  get line() {
    return this.#editor.getCursorPosition().row + 1;
  }

  /** @param {boolean} readOnly */
  set readOnly(readOnly) {
    this.#editor.setReadOnly(readOnly);
  }

  /** @param {string} path @param {string} text */
  begin(path, text) {
    const ending = path.toLowerCase().split(/[./]/).at(-1) ?? "";
    const mode = Object.entries(MODES).find(([, endings]) => endings.split(" ").includes(ending))?.[0] ?? "text";
    const [old, session] = [this.#editor.session, this.#ace.createEditSession(text)];
    session.setOptions({
      useWorker: false,
      newLineMode: "unix",
      useSoftTabs: !/^\t/m.test(text),
      tabSize: /^ {2}[^\s*]/m.test(text) ? 2 : 4,
      wrap: text.length <= LONGEST_WRAPPED && text.split("\n").every(({ length }) => length <= LONGEST_WRAPPED_LINE),
      mode: `ace/mode/${mode}`,
    });
    this.#editor.setSession(session);
    old.destroy();
  }

  /** Only what differs is replaced, so the cursor and the view stay. @param {string} text @param {boolean} undoable */
  replace(text, undoable) {
    const [old, { session }] = [this.text, this.#editor];
    if (text === old) return;
    const shortest = Math.min(old.length, text.length);
    let [start, end] = [0, 0];
    while (start < shortest && old[start] === text[start]) start++;
    while (end < shortest - start && old.at(-end - 1) === text.at(-end - 1)) end++;
    const range = this.#ace.Range.fromPoints(session.doc.indexToPosition(start), session.doc.indexToPosition(old.length - end));
    this.#isQuiet = true;
    session.markUndoGroup();
    session.replace(range, text.slice(start, text.length - end));
    session.markUndoGroup();
    this.#isQuiet = false;
    if (!undoable) session.getUndoManager().reset();
  }

  /** @param {number} line @param {boolean} marked */
  goTo(line, marked) {
    const editor = this.#editor;
    const row = Math.min(line, editor.session.getLength()) - 1;
    editor.resize(true);
    editor.gotoLine(row + 1, Math.max(editor.session.getLine(row).search(/\S/), 0));
    editor.renderer.scrollToLine(row, true);
    editor.session.removeMarker(this.#marker);
    if (marked) this.#marker = editor.session.addMarker(new this.#ace.Range(row, 0, row, Infinity), "sought-line", "fullLine");
  }

  focus() {
    this.#editor.focus();
  }

  destroy() {
    this.#editor.destroy();
  }
}
