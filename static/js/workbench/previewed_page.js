/**
 * Runs first in every previewed page, on the preview's origin. It tells Orca's panel where the page
 * is, and lets the user pick an element. The page can forge all that it says, and the panel knows it.
 */
(() => {
  const script = /** @type {HTMLScriptElement} */ (document.currentScript);
  const { shell = "", waiting } = script.dataset;
  script.remove(); // or a framework that hydrates the whole document would trip over it
  if (waiting !== undefined) reloadOnceUp();
  if (window === top) return;
  keepCookiesInFrame();
  if (parent !== top) return;

  const tell = (/** @type {object} */ news) => parent.postMessage(news, shell);

  let told = "";
  function tellAddress() {
    const path = location.pathname + location.search + location.hash;
    if (path !== told) tell({ orca: "address", path: (told = path) });
  }
  for (const name of /** @type {const} */ (["pushState", "replaceState"])) {
    const original = history[name];
    history[name] = function (...given) {
      original.apply(this, given);
      tellAddress();
    };
  }
  for (const type of ["popstate", "hashchange", "pageshow"]) addEventListener(type, tellAddress);
  addEventListener("pagehide", () => {
    told = "";
    tell({ orca: "left" });
  });
  tellAddress();

  /** @type {"off" | "picking" | "picked"} */
  let mode = "off";
  /** @type {Element | null} */
  let marked = null;
  const outline = document.createElement("div");
  outline.popover = "manual"; // above the page's own dialogs
  outline.style.cssText =
    "position: fixed; inset: auto; z-index: 2147483647; margin: 0; padding: 0; border: 0; border-radius: 3px;" +
    "pointer-events: none; outline: 2px solid #0b8fb3; outline-offset: 1px; background: #0b8fb322";

  addEventListener("message", (event) => {
    if (event.source !== parent || event.origin !== shell) return;
    event.stopImmediatePropagation();
    if (event.data.orca === "reload") location.reload();
    if (event.data.orca !== "pick") return;
    if (event.data.on && mode === "picking") return;
    become(event.data.on ? "picking" : "off");
  });

  const crosshair = new CSSStyleSheet();
  crosshair.replaceSync("[data-orca-picking] * { cursor: crosshair !important; }");

  /** @param {typeof mode} next */
  function become(next) {
    mode = next;
    mark(null);
    document.documentElement.toggleAttribute("data-orca-picking", mode === "picking");
    if (!document.adoptedStyleSheets.includes(crosshair)) document.adoptedStyleSheets.push(crosshair);
  }

  /** @param {Element | null} element */
  function mark(element) {
    marked = element;
    if (!element) return outline.remove();
    const { left, top, width, height } = element.getBoundingClientRect();
    Object.assign(outline.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
    if (outline.isConnected) return;
    document.documentElement.append(outline);
    outline.showPopover?.();
  }

  /** @param {Element} element */
  function pick(element) {
    become("picked");
    const text = element instanceof HTMLElement ? element.innerText : element.textContent;
    const isLow = element.getBoundingClientRect().top > innerHeight / 2;
    tell({ orca: "picked", name: nameOf(element), selector: selectorOf(element), text, html: element.outerHTML, isLow });
    mark(element);
  }

  /** @param {Event} event */
  function intercept(event) {
    if (mode === "off") return;
    const { target, type } = event;
    const key = event instanceof KeyboardEvent ? event.key : "";
    if (key && key !== "Enter" && key !== "Escape") return;
    // The page must not act on any of it: picking the Pay button pays nothing.
    event.stopImmediatePropagation();
    if (!type.startsWith("touch")) event.preventDefault(); // a touch still scrolls, and ends in a click
    if (key === "Escape") return tell({ orca: "cancelled" });
    if (!(target instanceof Element)) return;
    // A disabled control gets no click.
    if (type === "click" || key === "Enter" || (type === "pointerup" && target.closest(":disabled"))) pick(target);
    else if (mode === "picking" && (type === "pointermove" || type === "focusin")) mark(target);
  }
  const presses = "pointerdown pointerup mousedown mouseup touchstart touchend click dblclick auxclick keydown";
  for (const type of [...presses.split(" "), "pointermove", "focusin"]) addEventListener(type, intercept, true);
  for (const type of ["scroll", "resize"]) addEventListener(type, () => marked && mark(marked), true);

  /** @param {Element} element */
  function nameOf({ localName, id, classList }) {
    return localName + (id ? `#${CSS.escape(id)}` : [...classList].slice(0, 2).map((name) => `.${CSS.escape(name)}`).join(""));
  }

  /** The shortest chain of parents that matches this element alone. @param {Element} element */
  function selectorOf(element) {
    const steps = [];
    for (let at = /** @type {Element | null} */ (element); at; at = at.parentElement) {
      const name = CSS.escape(at.localName) + nameOf(at).slice(at.localName.length);
      const siblings = [...(at.parentElement?.children ?? [])];
      const isAlone = siblings.filter((sibling) => sibling.matches(name)).length < 2;
      steps.unshift(isAlone ? name : `${name}:nth-child(${siblings.indexOf(at) + 1})`);
      if (document.querySelectorAll(steps.join(" > ")).length === 1) break;
    }
    return steps.join(" > ");
  }

  /** A frame of another site keeps only partitioned cookies. The proxy does the same for the server's. */
  function keepCookiesInFrame() {
    const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
    if (!cookie || !isSecureContext) return;
    Object.defineProperty(Document.prototype, "cookie", {
      ...cookie,
      set(value) {
        cookie.set?.call(this, `${value}; Secure; SameSite=None; Partitioned`);
      },
    });
  }

  async function reloadOnceUp() {
    for (;;) {
      // A browser draws no frames for a page that is out of sight, so that page asks nothing.
      await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), 700));
      const state = await fetch("/__orca/up").then((answer) => answer.text(), () => "down");
      if (state === "up") return location.reload();
    }
  }
})();
