/**
 * The socket of one terminal. The first byte of each message says what it is, and
 * `sessions_app/runtime/streams/terminal.py` is the other end.
 */
const REASONS = /** @type {Record<number, string>} */ ({ 4003: "notAllowed", 4004: "gone" });
const PIECE = 32 * 1024;
const SILENCE = 10_000;
const encoder = new TextEncoder();

/**
 * @typedef {object} Listener
 * @property {() => void} opened
 * @property {(columns: number, rows: number) => void} sized
 * @property {(output: Uint8Array, drawn: () => void) => void} output
 * @property {(reason: string) => void} notice The name of a word, or "" when all is well.
 */

export class Connection {
  #listener;
  /** @type {WebSocket | undefined} */
  #socket;
  #failures = 0;
  #timer = 0;
  #drawn = 0;
  /** What was typed before the terminal first showed. Later, keys are not kept: they would act late. @type {(() => void)[] | null} */
  #early = [];
  /** @type {(folder: string) => void} */
  #toldFolder = () => {};

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    this.#connect();
  }

  /** @param {Uint8Array} keys */
  type(keys) {
    if (this.#early) this.#early.push(() => this.type(keys));
    else this.#sendInPieces("k", keys);
  }

  /** @param {Uint8Array} text */
  paste(text) {
    if (this.#early) return void this.#early.push(() => this.paste(text));
    this.#sendInPieces("p", text);
    this.#send("P");
  }

  /**
   * @param {number} columns
   * @param {number} rows
   */
  resize(columns, rows) {
    this.#send(`s${columns}x${rows}`);
  }

  /** Where the program in front is working, if that can be learnt. @returns {Promise<string>} */
  async folder() {
    if (this.#socket?.readyState !== WebSocket.OPEN) return "";
    this.#send("f");
    return new Promise((resolve) => (this.#toldFolder = resolve));
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}${location.pathname}/socket`));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.#listener.opened();
      this.#drawn = 0;
      this.#send("a0"); // which asks for the screen
    };
    socket.onmessage = ({ data }) => this.#receive(socket, new Uint8Array(data));
    socket.onclose = ({ code }) => this.#lost(REASONS[code]);
    this.#expectNews();
  }

  /**
   * @param {WebSocket} socket
   * @param {Uint8Array} message
   */
  #receive(socket, message) {
    this.#expectNews();
    const [kind, body] = [String.fromCharCode(message[0]), message.subarray(1)];
    if (kind === "o") this.#listener.output(body, () => socket === this.#socket && this.#acknowledge(body.length));
    if (kind === "x") this.#lost("lost");
    if (kind === "f") this.#toldFolder(new TextDecoder().decode(body));
    if (kind !== "s") return;
    const [columns, rows] = new TextDecoder().decode(body).split("x").map(Number);
    this.#listener.sized(columns, rows);
    this.#listener.notice("");
    const early = this.#early ?? [];
    [this.#failures, this.#early] = [0, null];
    for (const send of early) send();
  }

  /** @param {number} drawn */
  #acknowledge(drawn) {
    if ((this.#drawn += drawn) < PIECE) return;
    this.#send(`a${this.#drawn}`);
    this.#drawn = 0;
  }

  /** A link that has died, as a phone's does in its sleep, tells nobody. */
  #expectNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lost(), SILENCE);
  }

  /** @param {string} [reason] Without one, it tries again. */
  #lost(reason) {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = undefined;
    this.#toldFolder("");
    if (reason) return this.#listener.notice(reason);
    // A terminal that is just opening, or whose shell has just exited, needs no words.
    if (++this.#failures > 3) {
      this.#early = null;
      this.#listener.notice("reconnecting");
    }
    this.#timer = setTimeout(() => this.#connect(), Math.min(50 * 2 ** this.#failures, 1000));
  }

  /**
   * @param {string} kind
   * @param {Uint8Array} bytes
   */
  #sendInPieces(kind, bytes) {
    for (let start = 0; start < bytes.length; start += PIECE) this.#send(kind, bytes.subarray(start, start + PIECE));
  }

  /**
   * @param {string} text
   * @param {Uint8Array | number[]} [bytes]
   */
  #send(text, bytes = []) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(Uint8Array.of(...encoder.encode(text), ...bytes));
  }
}
