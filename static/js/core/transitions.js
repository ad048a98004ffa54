/** @import { WriteGate } from "./write_gate.js" */

/**
 * @template Staged
 * @typedef {object} Stage
 * @property {(target: string) => Promise<Staged>} load Reads only, and gives up in bounded time.
 * @property {(target: string, staged: Staged) => void} commit Replaces the view, in one step.
 * @property {(target: string) => void} fail
 * @property {() => void} changed The state has changed.
 */

/**
 * Moving from one view to another. The source stays until the target is staged, at most one load
 * is in flight, and only the latest wish can commit.
 * @template Staged
 */
export class Transitions {
  #gate;
  #stage;
  /** @type {string | null} */
  #wanted = null;
  /** @type {{target: string, wantedAgain: boolean, stale: boolean} | null} */
  #loading = null;

  /**
   * @param {WriteGate} gate
   * @param {string} source
   * @param {Stage<Staged>} stage
   */
  constructor(gate, source, stage) {
    this.#gate = gate;
    this.source = source;
    this.#stage = stage;
  }

  get wanted() {
    return this.#wanted;
  }

  get state() {
    if (this.#wanted === null) return "idle";
    return this.#loading?.target === this.#wanted ? "preparing" : "queued";
  }

  /**
   * @param {string} target
   * @param {boolean} [afresh] Load it even if it is on screen.
   */
  want(target, afresh = false) {
    const staying = target === this.source && !afresh;
    if (staying && this.#wanted === null) return;
    this.#gate.close();
    if (staying) return this.#settle();
    if (this.#loading?.target === target && this.#wanted !== target) this.#loading.wantedAgain = true;
    if (this.#loading && afresh) this.#loading.stale = true;
    this.#wanted = target;
    if (!this.#loading) void this.#load(target);
    this.#stage.changed();
  }

  /** @param {string} target */
  async #load(target) {
    const loading = (this.#loading = { target, wantedAgain: false, stale: false });
    const outcome = await this.#stage.load(target).then(
      (staged) => ({ staged }),
      () => null,
    );
    this.#loading = null;
    if (this.#wanted === null) return;
    if (this.#wanted !== target || loading.stale || (!outcome && loading.wantedAgain)) {
      void this.#load(this.#wanted);
      return this.#stage.changed();
    }
    try {
      if (outcome) {
        this.source = target;
        this.#stage.commit(target, outcome.staged);
      } else {
        this.#stage.fail(target);
      }
    } finally {
      this.#settle();
    }
  }

  #settle() {
    this.#wanted = null;
    this.#gate.open();
    this.#stage.changed();
  }
}
