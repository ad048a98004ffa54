/** The Files panel. `panels/side.js` describes how it is made and what it is told. */

/** @type {string[]} */
export const styles = [];

export default class FilesPanel {
  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.element = element;
    this.side = side;
  }
}
