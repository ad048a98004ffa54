/**
 * The Preview panel. Whatever the framed page reports is untrusted: it becomes text in the address
 * field, or the subject of a comment while the user is picking, and nothing else.
 */
import { all, one } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";
import { fetched } from "../panels/panels.js";
import { unreachable } from "../panels/side.js";
import { ElementComment } from "./element_comment.js";
import { chosenService } from "./services.js";

/** @typedef {{port: number, path: string}} Place */

export const styles = ["css/preview.css"];

const LONGEST_PATH = 2000;
/** Where each worktree's preview was. @type {import("../core/bounded_storage.js").BoundedStorage<Place>} */
const places = boundedStorage("preview", 100, ({ port, path }) => Number.isInteger(port) && typeof path === "string", () => sessionStorage);
/** @type {import("../core/bounded_storage.js").BoundedStorage<string>} */
const widths = boundedStorage("preview-width", 1, (width) => ["full", "tablet", "phone"].includes(width));

export default class PreviewPanel {
  #element;
  #side;
  /** @type {Promise<Preview | undefined> | undefined} */
  #loading;

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.#element = element;
    this.#side = side;
  }

  /** @param {Place | {port?: undefined}} [asked] */
  async shown(asked) {
    const preview = await (this.#loading ??= this.#load());
    if (asked?.port) preview?.visit(asked);
  }

  async #load() {
    const content = await fetched(`/worktrees/${this.#side.worktree}/preview`);
    if (!content) this.#loading = undefined;
    this.#element.replaceChildren(content ?? unreachable());
    return this.#element.querySelector("form") ? new Preview(this.#element, this.#side) : undefined;
  }
}

class Preview {
  #element;
  #side;
  #worktree;
  #bar;
  #address;
  #pick;
  #comment;
  /** @type {HTMLIFrameElement | null} */
  #frame = null;
  #port = 0;
  #path = "/";
  /** It waits for the bar to show its service. @type {Place | undefined} */
  #asked;
  /** The page has our script, so it can be asked to reload where it stands. */
  #listens = false;

  /**
   * @param {HTMLElement} element
   * @param {import("../panels/side.js").Side} side
   */
  constructor(element, side) {
    this.#element = element;
    this.#side = side;
    this.#worktree = side.worktree;
    this.#bar = one("form.top", element);
    this.#address = /** @type {HTMLInputElement} */ (one("[name=path]", element));
    this.#pick = /** @type {HTMLButtonElement} */ (one("[data-pick]", element));
    this.#comment = new ElementComment(one(".element-comment", element), side, () => this.#setPicking(false));
    /** @type {HTMLSelectElement} */
    const width = one("[name=width]", element);
    width.value = element.dataset.width = widths.get("width") ?? "full";
    width.onchange = () => widths.set("width", (element.dataset.width = width.value));

    this.#bar.onsubmit = (event) => {
      event.preventDefault();
      this.#address.blur();
      this.#open(this.#port, pathOf(this.#address.value));
    };
    one("[data-reload]", element).onclick = () => {
      if (this.#listens) this.#tell({ orca: "reload" });
      else this.#open(this.#port, this.#path);
      this.#listens = false; // so a second press gets past a page that hangs
    };
    this.#pick.onclick = () => this.#setPicking(!this.#isPicking);
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      this.#cancel();
    });
    addEventListener("message", (event) => this.#hear(event), { signal: side.signal });
    document.addEventListener("service-changed", () => this.#show(chosenService(side)), { signal: side.signal });
    this.#open(0, "/");
    this.#show(chosenService(side));
  }

  /** @param {Place} place */
  visit(place) {
    this.#asked = place;
    this.#show(chosenService(this.#side));
  }

  /** @param {import("./services.js").ChosenService | undefined} service */
  #show(service) {
    if (!service) return;
    const port = (["starting", "running"].includes(service.state) && service.port) || 0;
    const isAsked = port === this.#asked?.port;
    const place = isAsked ? this.#asked : places.get(this.#worktree);
    if (isAsked) this.#asked = undefined;
    if (isAsked || port !== this.#port) this.#open(port, port === place?.port ? place.path : "/");
    for (const each of all("[data-vacant]", this.#element)) each.hidden = each.dataset.vacant !== service.state;
  }

  get #origin() {
    const { origins = "", label } = this.#bar.dataset;
    return origins.replace("*", `${this.#port}-${label}`);
  }

  get #isPicking() {
    return this.#pick.ariaPressed === "true";
  }

  /**
   * In a new frame, which adds nothing to the browser's history.
   * @param {number} port 0 for none
   * @param {string} path
   */
  #open(port, path) {
    this.#frame?.remove();
    [this.#frame, this.#port] = [null, port];
    this.#setListening(false);
    /** @type {HTMLAnchorElement} */
    const link = one(".own-tab", this.#element);
    this.#address.disabled = !port;
    one("[data-reload]", this.#element).toggleAttribute("disabled", !port);
    if (!port) return link.removeAttribute("href");
    this.#arrive(path);
    const { content } = /** @type {HTMLTemplateElement} */ (one("template", this.#element));
    this.#frame = /** @type {HTMLIFrameElement} */ (one("iframe", document.importNode(content, true)));
    this.#frame.src = link.href;
    one(".stage", this.#element).append(this.#frame);
  }

  /** @param {string} path */
  #arrive(path) {
    this.#path = path;
    if (document.activeElement !== this.#address) this.#address.value = path;
    places.set(this.#worktree, { port: this.#port, path });
    const wayIn = `/worktrees/${this.#worktree}/preview/${this.#port}?${new URLSearchParams({ path })}`;
    one(".own-tab", this.#element).setAttribute("href", wayIn);
  }

  /** @param {MessageEvent} event */
  #hear({ source, origin, data }) {
    if (!this.#frame || origin !== this.#origin) return;
    // What a page says as it goes comes from no window.
    if (data?.orca === "left" && (!source || source === this.#frame.contentWindow)) this.#setListening(false);
    if (source !== this.#frame.contentWindow) return;
    if (data?.orca === "address" && typeof data.path === "string" && data.path.length <= LONGEST_PATH) {
      this.#arrive(pathOf(data.path));
      this.#setListening(true);
    } else if (data?.orca === "picked" && this.#isPicking) {
      this.#pick.ariaPressed = "false";
      this.#comment.begin(`http://localhost:${this.#port}${this.#path}`, data);
    } else if (data?.orca === "cancelled") {
      this.#cancel();
    }
  }

  /** @param {boolean} listens */
  #setListening(listens) {
    this.#listens = listens;
    this.#pick.disabled = !listens && !this.#isPicking;
    if (listens && this.#isPicking) this.#tell({ orca: "pick", on: true }); // a hot reload came in between
  }

  /** @param {boolean} on */
  #setPicking(on) {
    this.#pick.ariaPressed = String(on);
    this.#tell({ orca: "pick", on });
  }

  #cancel() {
    this.#setPicking(false);
    this.#comment.cancelIfBlank();
  }

  /** @param {object} wish */
  #tell(wish) {
    if (this.#listens) this.#frame?.contentWindow?.postMessage(wish, this.#origin);
  }
}

/** A whole address, such as one pasted from a server's log, stands for its path. @param {string} typed */
function pathOf(typed) {
  return `/${typed.trim().replace(/^(https?:\/\/[^/?#]*|localhost:\d+)/i, "").replace(/^\//, "")}`;
}
