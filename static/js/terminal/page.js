/** One terminal. It tells the page around its frame of what concerns that, by events on the frame. */
import { Connection } from "./connection.js";
import { one, word } from "../lib/dom.js";
import { routeKeys } from "./keys.js";
import { offerLinks } from "./links.js";
import { followTheme } from "./theme.js";
import { offerTouch } from "./touch.js";

const limits = Object.fromEntries(Object.entries(document.body.dataset).map(([name, value]) => [name, Number(value)]));
const [screen, notice] = [one("#screen"), one("#notice")];
const encoder = new TextEncoder();

/**
 * @param {string} type
 * @param {unknown} [detail]
 */
const tell = (type, detail) => frameElement?.dispatchEvent(new CustomEvent(type, { detail, bubbles: true }));

/** @param {string} text */
const say = (text) => Object.assign(notice, { textContent: text, hidden: !text });

// Its cells are measured once, so the font must be there first.
await document.fonts.load('12px "JetBrains Mono"').catch(() => null);
Terminal.strings.promptLabel = word("input");
const terminal = new Terminal({
  allowProposedApi: true,
  fontFamily: '"JetBrains Mono", ui-monospace, Menlo, "DejaVu Sans Mono", monospace',
  fontSize: 12,
  minimumContrastRatio: 4.5,
  macOptionClickForcesSelection: true,
  scrollback: limits.scrollback,
});
const fitting = new FitAddon.FitAddon();
terminal.loadAddon(fitting);
terminal.loadAddon(new Unicode11Addon.Unicode11Addon());
terminal.unicode.activeVersion = "11";
followTheme(terminal);
terminal.open(screen);
offerLinks(terminal, tell, () => connection.folder());
routeKeys(terminal);
leaveQueriesToTmux();

let hasShown = false;
let claimed = { cols: 0, rows: 0 };
const connection = new Connection({
  // A page in the background must not take the size from the one that is in use.
  opened: () => (!hasShown || parent.document.hasFocus()) && claimSize(),
  sized(columns, rows) {
    hasShown = true;
    terminal.write("", () => terminal.resize(columns, rows)); // in its turn among the output
  },
  output: (output, drawn) => terminal.write(output, drawn),
  notice(reason) {
    say(reason && word(reason));
    if (reason === "gone") tell("terminal-gone");
  },
});

/** The page that was used last decides the size, for every page. */
function claimSize() {
  const wanted = screen.offsetHeight > 0 && fitting.proposeDimensions();
  if (!wanted || !wanted.cols) return;
  claimed = wanted;
  connection.resize(wanted.cols, wanted.rows);
}

const withControl = offerTouch(terminal, (text) => tell("terminal-selection", text));
terminal.onData((/** @type {string} */ keys) => connection.type(encoder.encode(withControl(keys))));
terminal.onBinary((/** @type {string} */ bytes) => connection.type(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
terminal.onSelectionChange(() => tell("terminal-selection", terminal.getSelection()));
addEventListener("paste", paste, { capture: true });

let resizing = 0;
new ResizeObserver(() => {
  clearTimeout(resizing);
  resizing = setTimeout(claimSize, 50);
}).observe(screen);
addEventListener("pointerdown", claimSize);
addEventListener("keydown", () => (claimed.cols !== terminal.cols || claimed.rows !== terminal.rows) && claimSize(), { capture: true });
addEventListener("focus", () => {
  claimSize();
  if (document.activeElement === document.body) terminal.focus();
});
if (frameElement ? parent.document.activeElement === frameElement : true) terminal.focus();
addEventListener("early-keys", (event) => terminal.input(/** @type {CustomEvent} */ (event).detail.replaceAll("\n", "\r")));
tell("terminal-ready");

/** @param {ClipboardEvent} event */
function paste(event) {
  event.preventDefault();
  event.stopPropagation();
  // An escape could end the marks around a paste, and what follows would then run as if typed.
  const text = encoder.encode(event.clipboardData?.getData("text/plain").replaceAll("\r\n", "\n").replaceAll("\x1b", "␛"));
  if (text.length > limits.largestPaste) {
    say(word("pasteTooLarge", { limit: limits.largestPaste / 1e6 }));
    return void addEventListener("keydown", () => say(""), { once: true, capture: true });
  }
  terminal.scrollToBottom();
  if (text.length) connection.paste(text);
}

/** tmux answers a program's questions about its terminal. A second answer would arrive as keys. */
function leaveQueriesToTmux() {
  const { parser } = terminal;
  for (const id of [{ final: "c" }, { prefix: ">", final: "c" }, { final: "n" }, { prefix: "?", final: "n" }]) parser.registerCsiHandler(id, () => true);
  for (const prefix of [undefined, "?"]) parser.registerCsiHandler({ prefix, intermediates: "$", final: "p" }, () => true);
  parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  for (const colour of [4, 10, 11, 12]) parser.registerOscHandler(colour, (/** @type {string} */ data) => data.includes("?"));
}
