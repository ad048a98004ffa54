/** The place in an item at which a search matched. */

/**
 * The first. Markup may split it over several nodes.
 * @param {string} words
 * @param {HTMLElement} item
 */
export function rangeOf(words, item) {
  let start = (item.textContent ?? "").indexOf(words);
  if (start < 0) return null;
  const [range, texts] = [new Range(), document.createTreeWalker(item, NodeFilter.SHOW_TEXT)];
  for (let text; (text = /** @type {Text | null} */ (texts.nextNode())); start -= text.length) {
    if (start >= 0 && start < text.length) range.setStart(text, start);
    if (start + words.length > text.length) continue;
    range.setEnd(text, start + words.length);
    break;
  }
  return range;
}

/**
 * Marks it, and scrolls the boxes inside the block, such as a command's output, to it.
 * @param {Range} match
 * @param {HTMLElement} block
 */
export function showMatch(match, block) {
  CSS.highlights?.set("sought", new Highlight(match));
  for (let box = match.startContainer.parentElement; box && box !== block; box = box.parentElement) {
    const [at, frame] = [match.getBoundingClientRect(), box.getBoundingClientRect()];
    if (at.top < frame.top || at.bottom > frame.bottom) box.scrollTop += at.top - frame.top - frame.height / 3;
    if (at.right > frame.right) box.scrollLeft += at.left - frame.left - frame.width / 3;
  }
}
