/**
 * The write-gate. It is closed from the moment another view is wanted until that wish is settled,
 * and no prompt passes while it is. A ticket is good only if the gate has never closed since.
 */
export class WriteGate {
  #closed = false;
  #generation = 0;

  get closed() {
    return this.#closed;
  }

  close() {
    this.#closed = true;
    this.#generation += 1;
  }

  open() {
    this.#closed = false;
  }

  /** @returns {number | null} null while the gate is closed */
  ticket() {
    return this.#closed ? null : this.#generation;
  }

  /** @param {number} ticket */
  admits(ticket) {
    return !this.#closed && ticket === this.#generation;
  }
}
