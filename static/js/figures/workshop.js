/** A worker that makes one kind of figure. It starts with the first order. */
import { word } from "../lib/dom.js";

/**
 * @typedef {{source: string, displayMode?: boolean, dark?: boolean, availableWidth?: number}} Order
 * @typedef {{markup: string, width: number, height: number}} Made
 */

const PATIENCE = 10_000;

export class Workshop {
  #kind;
  /** @type {Worker | null} */
  #worker = null;

  /** @param {string} kind */
  constructor(kind) {
    this.#kind = kind;
  }

  /** One at a time. @param {Order} order @returns {Promise<Made>} */
  async make(order) {
    if (!this.#worker) {
      this.#worker = new Worker(new URL("worker.js", import.meta.url), { name: this.#kind });
      await this.#answer(this.#worker);
    }
    this.#worker.postMessage(order);
    const made = await this.#answer(this.#worker, PATIENCE);
    if ("fault" in made) throw new Error(made.fault);
    return made;
  }

  /** @param {Worker} worker @param {number} [within] @returns {Promise<any>} */
  #answer(worker, within) {
    return new Promise((resolve, reject) => {
      const giveUp = (/** @type {string} */ why) => {
        clearTimeout(timer);
        worker.terminate();
        this.#worker = null;
        reject(new Error(word(why)));
      };
      const timer = within && setTimeout(() => giveUp("figureTooLarge"), within);
      worker.onerror = (event) => {
        event.preventDefault();
        giveUp("figureNotLoaded");
      };
      worker.onmessage = ({ data }) => {
        clearTimeout(timer);
        resolve(data);
      };
    });
  }
}
