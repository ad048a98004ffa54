/** Addresses, and places such as `src/app.py:12`, in a terminal's output. */
import { placesIn } from "../core/places.js";

/**
 * @param {Xterm} terminal
 * @param {(type: string, detail: unknown) => unknown} tell
 * @param {() => Promise<string>} folder The one that a relative path may count from.
 */
export function offerLinks(terminal, tell, folder) {
  const isInDock = frameElement?.closest("#terminals");
  const visit = (/** @type {MouseEvent} */ _, /** @type {string} */ url) => (isInDock ? tell("terminal-link", url) : open(url, "_blank", "noopener,noreferrer"));
  terminal.loadAddon(new WebLinksAddon.WebLinksAddon(visit));
  if (!isInDock) return;
  terminal.registerLinkProvider({
    provideLinks(/** @type {number} */ row, /** @type {(links: object[]) => void} */ offer) {
      const { text, cells } = lineAround(terminal, row - 1);
      offer(
        placesIn(text).map(({ path, line, start, end }) => ({
          text: text.slice(start, end),
          range: { start: cells[start], end: cells[end - 1] },
          activate: async () => tell("open-file", { path, line, folder: await folder() }),
        })),
      );
    },
  });
}

/**
 * The whole line that a row is part of, and the cell of each of its characters.
 * @param {Xterm} terminal
 * @param {number} row
 */
function lineAround({ buffer, cols, rows }, row) {
  let [text, first] = ["", row];
  const cells = [];
  while (first > row - rows && buffer.active.getLine(first)?.isWrapped) first--;
  for (let y = first; y === first || (y < row + rows && buffer.active.getLine(y)?.isWrapped); y++) {
    for (let x = 0; x < cols; x++) {
      const cell = buffer.active.getLine(y)?.getCell(x);
      const characters = cell?.getWidth() ? cell.getChars() || " " : "";
      text += characters;
      cells.push(...Array(characters.length).fill({ x: x + 1, y: y + 1 }));
    }
  }
  return { text, cells };
}
