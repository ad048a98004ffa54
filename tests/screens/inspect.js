/** What is wrong with a part of the screen. It is injected after axe. */

/** With the terminal's grid and the admin's layout, which are not ours. */
const SCROLLED = "pre, input, textarea, select, .ace_editor, .graph, .prose, .grip, #screen, #content";

async function seriousFaults(part) {
  const { violations } = await axe.run(part, { resultTypes: ["violations"], iframes: false, preload: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html.slice(0, 200)} ${failureSummary}`));
}

/** By a third, as French and Spanish do. Returns a way to take that back. */
function lengthenWords(part) {
  const [texts, before] = [document.createTreeWalker(part, NodeFilter.SHOW_TEXT), new Map()];
  for (let text; (text = texts.nextNode()); ) {
    if (text.parentElement.closest("code, pre, textarea, style, svg, .ace_editor")) continue;
    before.set(text, text.data);
    text.data = text.data.replace(/\p{L}{2,}/gu, (word) => word + word.slice(-Math.round(word.length / 3)));
  }
  return () => before.forEach((data, text) => (text.data = data));
}

/** A row that is packed to its end spills to the left, which `scrollWidth` does not count. */
function excess(box) {
  const first = box.matches(".row") && getComputedStyle(box).justifyContent.endsWith("end") && box.firstElementChild;
  const toTheLeft = first?.offsetWidth ? box.getBoundingClientRect().left - first.getBoundingClientRect().left : 0;
  return Math.max(box.scrollWidth - box.clientWidth, toTheLeft);
}

/** The boxes whose content is wider than they are, and that neither scroll nor shorten it on purpose. */
function overflowing(part) {
  const spills = (box) => box.clientWidth > 1 && excess(box) > 1 && box.checkVisibility({ visibilityProperty: true });
  const onPurpose = (box) => box.closest(SCROLLED) || getComputedStyle(box).textOverflow === "ellipsis";
  const found = [part, ...part.querySelectorAll("*")].filter((box) => spills(box) && !onPurpose(box));
  const innermost = found.filter((box) => !found.some((other) => other !== box && box.contains(other)));
  return innermost.map((box) => `${excess(box)} px too wide: ${box.outerHTML.replace(/\s+/g, " ").slice(0, 200)}`);
}

window.inspect = async (part) => {
  for (const fold of part.querySelectorAll("details")) fold.open = true;
  const faults = await seriousFaults(part);
  const shorten = lengthenWords(part);
  faults.push(...overflowing(part));
  shorten();
  return faults;
};

// No socket is there, and the page would hide what it shows only while it has one.
new MutationObserver(() => document.body?.removeAttribute("data-offline")).observe(document, { subtree: true, attributeFilter: ["data-offline"] });
