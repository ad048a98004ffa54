/**
 * An element that the page is known to have.
 * @template {HTMLElement} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {E}
 */
export function one(selector, within = document) {
  const found = within.querySelector(selector);
  if (!found) throw new Error(`The page has no ${selector}`);
  return /** @type {E} */ (found);
}

/**
 * @template {HTMLElement} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {E[]}
 */
export function all(selector, within = document) {
  return /** @type {E[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * Listen on the document for events from elements that match, whenever those were drawn.
 * @template {HTMLElement} [E=HTMLElement]
 * @param {string} type
 * @param {string} selector
 * @param {(element: E, event: any) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) handle(/** @type {E} */ (element), event);
  });
}

/** @param {string} html Drawn by our server. */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

const SPINNER = ".dot.working, .dot.starting";

/**
 * Make `old` look like `fresh`, keeping focus, selection and scroll where they are.
 * @param {Element} old
 * @param {Node | Node[]} fresh
 * @param {"innerHTML" | "outerHTML"} morphStyle
 */
export function morph(old, fresh, morphStyle) {
  Idiomorph.morph(old, fresh, { morphStyle, callbacks: { beforeNodeMorphed } });
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function beforeNodeMorphed(old, fresh) {
  if (grow(old, fresh)) return false;
  if (old instanceof Element && fresh instanceof Element && old.matches(".prose") && fresh.matches(".prose") && old.id === fresh.id) {
    patch(old, [...old.childNodes], fresh);
    return false;
  }
  // WebKit would go on turning the tick that a spinner becomes.
  if (old instanceof Element && fresh instanceof Element && old.matches(SPINNER) && !fresh.matches(SPINNER)) {
    for (const animation of old.getAnimations()) animation.cancel();
  }
  // The server sends these empty, and they are filled apart from what surrounds them.
  if (old instanceof Element && fresh instanceof Element && old.matches("[data-kept]") && old.id === fresh.id) return false;
  // A card that is drawn again keeps the answer that the user is in the middle of.
  return !(old instanceof Element && old.matches("input, textarea, [data-answer] select") && old.isEqualNode(fresh));
}

/**
 * A morph for Markdown, which only ever changes in place. Idiomorph's search for moved nodes would
 * take a long list seconds.
 * @param {Element} parent
 * @param {ChildNode[]} olds Its last children, which are to look like those of `freshParent`.
 * @param {Node} freshParent
 */
export function patch(parent, olds, freshParent) {
  const fresh = [...freshParent.childNodes];
  fresh.forEach((node, at) => {
    const old = olds[at];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node) || grow(old, node)) return;
    // A figure is drawn when it joins the page.
    const stays = old instanceof Element && !old.matches("orca-formula, orca-diagram") && isSameTag(old, node);
    if (stays) patch(old, [...old.childNodes], node);
    else old.replaceWith(node);
  });
  for (const extra of olds.slice(fresh.length)) extra.remove();
}

/** Replacing a text would drop a selection inside it; appending does not. @param {Node} old @param {Node} fresh */
function grow(old, fresh) {
  const grows = old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data);
  if (grows) old.appendData(fresh.data.slice(old.length));
  return grows;
}

/** With the same attributes. @param {Element} old @param {Node} fresh */
function isSameTag(old, fresh) {
  return old.cloneNode().isEqualNode(fresh.cloneNode());
}

/**
 * @param {string} name An entry of the page's list of translated words.
 * @param {Record<string, string | number>} [values]
 */
export function word(name, values = {}) {
  const text = one("#words").dataset[name] ?? name;
  return text.replace(/{(\w+)}/g, (_, key) => String(values[key]));
}

/** @param {string} key A chat's id, or that of the New chat page's draft. */
export function titleOf(key) {
  return document.getElementById(`chat-${key}`)?.querySelector(".clip")?.textContent ?? word(key === "new" ? "newChat" : "thatChat");
}

/** @param {string} words What is between backticks becomes code. */
export function codeSpans(words) {
  return words.split("`").map((textContent, at) => (at % 2 ? Object.assign(document.createElement("code"), { textContent }) : textContent));
}
