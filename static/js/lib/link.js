/** This tab's one socket. It only ever reads and watches: nothing sent on it reaches an agent. */

const SILENCE_LIMIT = 10_000; // the server speaks every four seconds
const PING_LIMIT = 2_000;
const LONGEST_WAIT = 3_000;
const ACKNOWLEDGE_EVERY = 100_000; // characters

/**
 * @typedef {{v: string, n: number, now: number, type: string} & Record<string, any>} Frame
 *
 * @typedef {object} Listener
 * @property {() => void} opened
 * @property {() => void} refused The socket closed before it had opened.
 * @property {(online: boolean) => void} status
 * @property {(frame: Frame) => void} frame
 * @property {() => void} gap Something was lost, repeated or out of order.
 * @property {() => void} outdated The server is another release.
 */

export class Link {
  #release;
  #listener;
  /** @type {WebSocket | null} */
  #socket = null;
  #timer = 0;
  #failures = 0;
  #number = 0;
  #pieces = "";
  #unacknowledged = 0;

  /**
   * @param {string} release
   * @param {Listener} listener
   */
  constructor(release, listener) {
    this.#release = release;
    this.#listener = listener;
  }

  connect() {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/socket?language=${document.documentElement.lang}`);
    this.#socket = socket;
    this.#number = 0;
    this.#pieces = "";
    socket.onopen = () => {
      socket.onclose = () => this.#lose();
      this.#listener.opened();
    };
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = () => {
      this.#lose();
      this.#listener.refused();
    };
    this.#expectWord(SILENCE_LIMIT);
  }

  /** @param {{type: string} & Record<string, unknown>} message Dropped while there is no socket. */
  send(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(message));
    return true;
  }

  /** After a sleep, a socket may look open and be long dead. */
  check() {
    if (!this.#socket) return this.connect();
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    this.send({ type: "ping" });
    this.#expectWord(PING_LIMIT);
  }

  /** @param {number} within */
  #expectWord(within) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose(), within);
  }

  #lose() {
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
      this.#socket = null;
    }
    this.#listener.status(false);
    const wait = Math.min(LONGEST_WAIT, 100 * 2 ** this.#failures++);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.connect(), wait * (0.5 + Math.random() / 2));
  }

  /** @param {string} piece Begins with "+" if more of its frame follows. */
  #receive(piece) {
    this.#expectWord(SILENCE_LIMIT);
    this.#pieces += piece.slice(1);
    if (piece.startsWith("+")) return;
    const text = this.#pieces;
    this.#pieces = "";

    /** @type {Frame} */
    let frame;
    try {
      frame = JSON.parse(text);
    } catch {
      return this.#listener.gap();
    }
    if (frame.v !== this.#release) {
      this.#lose();
      return this.#listener.outdated();
    }
    if (frame.n <= this.#number) return;
    const follows = frame.n === this.#number + 1;
    this.#number = frame.n;
    this.#unacknowledged += text.length;
    if (frame.type === "heartbeat" || this.#unacknowledged > ACKNOWLEDGE_EVERY) {
      this.#unacknowledged = 0;
      this.send({ type: "read", n: frame.n });
    }
    if (frame.type === "heartbeat") this.#failures = 0;
    this.#listener.status(true);
    if (follows) this.#listener.frame(frame);
    else this.#listener.gap();
  }
}
