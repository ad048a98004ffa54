/**
 * Typesetting formulas and drawing diagrams.
 *
 * A figure's children are its source, as the server drew it. The drawing is in its shadow, so the
 * source is what is searched, copied and compared with an update.
 */
import "./copying.js";
import { all, parse, word } from "../lib/dom.js";
import { Workshop } from "./workshop.js";

const LONGEST_FORMULA = 5000; // characters
const MOST_GROWTH = 300; // characters of HTML for each of the source; only a macro makes more
const LONGEST_REASON = 400;
const SMALLEST_SCALE = 0.7; // a diagram that is wider still is scrolled
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** Figures of one kind that are yet to be drawn. The last goes first, since a chat opens at its end. */
class Backlog {
  /** @type {HTMLElement[]} */
  #waiting = [];
  #working = false;
  #workshop;
  #make;
  #complaint;

  /**
   * @param {string} kind
   * @param {(figure: HTMLElement, workshop: Workshop) => Promise<HTMLElement>} make
   */
  constructor(kind, make) {
    this.#workshop = new Workshop(kind);
    this.#make = make;
    this.#complaint = `${kind}Failed`;
  }

  /** @param {HTMLElement} added */
  async add(added) {
    this.#waiting.push(added);
    if (this.#working) return;
    this.#working = true;
    for (let figure; (figure = this.#waiting.pop()); ) {
      if (!figure.isConnected) continue;
      try {
        show(figure, await this.#make(figure, this.#workshop));
      } catch (error) {
        showSource(figure, word(this.#complaint), /** @type {Error} */ (error).message);
      }
    }
    this.#working = false;
  }
}

const formulas = new Backlog("formula", typeset);
const diagrams = new Backlog("diagram", picture);

/** @param {HTMLElement} figure */
export function draw(figure) {
  void (figure.matches("orca-formula") ? formulas : diagrams).add(figure);
}

const redrawDiagrams = () => all("orca-diagram").forEach(draw);
DARK.addEventListener("change", redrawDiagrams);
new MutationObserver(redrawDiagrams).observe(document.documentElement, { attributeFilter: ["data-theme"] });

/** @type {Promise<CSSStyleSheet> | undefined} */
let formulaStyles;

/** @param {HTMLElement} figure @param {Workshop} workshop */
async function typeset(figure, workshop) {
  const [written, opener] = [figure.textContent ?? "", figure.dataset.opener ?? ""];
  if (written.length > LONGEST_FORMULA) throw new Error(word("figureTooLarge"));
  const source = written.slice(opener.length, written.length - opener.length);
  const styles = (formulaStyles ??= loadFormulaStyles());
  const [{ markup }, sheet] = await Promise.all([workshop.make({ source, displayMode: figure.matches(".display") }), styles]);
  if (markup.length > MOST_GROWTH * (written.length + 30)) throw new Error(word("figureTooLarge"));
  // Our Content-Security-Policy allows no style attribute, but lets a script set a style.
  const drawn = part("span", "drawn", parse(markup.replaceAll(' style="', ' data-style="')));
  for (const styled of all("[data-style]", drawn)) styled.style.cssText = styled.dataset.style ?? "";
  for (const display of all(".katex-display", drawn)) display.style.margin = "0";
  shadowOf(figure).adoptedStyleSheets = [sheet];
  return drawn;
}

/** The page needs them too, since a shadow cannot declare fonts. @returns {Promise<CSSStyleSheet>} */
function loadFormulaStyles() {
  const href = new URL("../../vendor/katex/katex.min.css", import.meta.url);
  const link = document.head.appendChild(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
  return new Promise((resolve, reject) => {
    link.onerror = () => {
      formulaStyles = undefined;
      reject(new Error(word("figureNotLoaded")));
    };
    link.onload = () => {
      const rules = [...(link.sheet?.cssRules ?? [])].filter((rule) => rule instanceof CSSStyleRule);
      resolve(new CSSStyleSheet().replace(rules.map((rule) => rule.cssText).join("")));
    };
  });
}

/**
 * As an image, in which a browser runs no script, follows no link and fetches nothing.
 * @param {HTMLElement} figure
 * @param {Workshop} workshop
 */
async function picture(figure, workshop) {
  const { theme } = document.documentElement.dataset;
  const dark = theme === "dark" || (theme !== "light" && DARK.matches);
  const availableWidth = figure.clientWidth / SMALLEST_SCALE || undefined; // on a phone, a row may become a column
  const { markup, width, height } = await workshop.make({ source: figure.textContent ?? "", dark, availableWidth });
  const image = Object.assign(new Image(width, height), { alt: word("diagram"), src: `data:image/svg+xml,${encodeURIComponent(markup)}` });
  image.part.add("picture");
  image.style.minWidth = `${width * SMALLEST_SCALE}px`;
  return part("span", "drawn", image);
}

/** @param {HTMLElement} figure @param {HTMLElement} drawn */
function show(figure, drawn) {
  const source = part("slot", "unseen");
  if (figure.matches("orca-formula")) source.setAttribute("aria-hidden", "true"); // its MathML is read out
  if (figure.matches(".display")) drawn.tabIndex = 0; // it may have to be scrolled
  shadowOf(figure).replaceChildren(drawn, source);
}

/** @param {HTMLElement} figure @param {string} complaint @param {string} reason */
function showSource(figure, complaint, reason) {
  const note = part("span", "note", complaint, " ", part("bdi", "reason", reason.slice(0, LONGEST_REASON).split("\n")[0]));
  shadowOf(figure).replaceChildren(part("slot", "source"), note);
}

/** @param {HTMLElement} figure */
function shadowOf(figure) {
  return figure.shadowRoot ?? figure.attachShadow({ mode: "open" });
}

/** @param {string} tag @param {string} name By which prose.css styles it. @param {(Node | string)[]} children */
function part(tag, name, ...children) {
  const element = document.createElement(tag);
  element.part.add(name);
  element.append(...children);
  return element;
}
