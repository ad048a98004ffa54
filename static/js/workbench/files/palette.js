/** The files that the palette finds. They are added to its list as they come, and hold up nothing. */
import { complaintOf } from "../../lib/api.js";
import { all } from "../../lib/dom.js";
import { addressOf, drawn, withoutLine } from "./asking.js";

const SHORTEST_TEXT = 3;
const ENTER_WAITS = 1000;
/** One search of each kind at a time, so that fast typing does not pile them up on the host. */
const latest = { names: Promise.resolve(), lines: Promise.resolve() };

/**
 * Resolves once Enter may pick: a file's name ranks above what was said in a chat.
 * @param {import("../../lib/listbox.js").Listbox} results
 * @param {string} typed
 * @param {Promise<unknown>} listed The palette's own results are there.
 * @param {() => boolean} isCurrent
 */
export async function addFiles(results, typed, listed, isCurrent) {
  const { text, line } = withoutLine(typed);
  const { worktree = "" } = document.getElementById("side")?.dataset ?? {};

  /** @param {"names" | "lines"} kind @param {string} q @param {Promise<unknown>} after */
  const add = async (kind, q, after) => {
    const asked = latest[kind].then(() => (isCurrent() ? drawn(addressOf(worktree, kind, { q, palette: "" })).catch(inTrouble) : null));
    latest[kind] = asked.then(() => {});
    const [found] = await Promise.all([asked, after]);
    if (!found || !isCurrent()) return;
    const options = all("li", found);
    if (kind === "lines") return results.add(options);
    for (const option of options) option.dataset.line = String(line);
    results.add(options.filter(({ ariaDisabled }) => !ariaDisabled), ".hit");
  };

  const names = text ? add("names", text, listed) : listed;
  const lines = typed.trim().length < SHORTEST_TEXT ? names : add("lines", typed, names);
  await listed;
  if (results.selected?.matches(".hit")) await Promise.race([names, new Promise((resolve) => setTimeout(resolve, ENTER_WAITS))]);
  if (!results.selected) await names;
  if (!results.selected) await lines;
}

/** @param {unknown} error */
function inTrouble(error) {
  const found = new DocumentFragment();
  found.append(Object.assign(document.createElement("li"), { role: "option", ariaDisabled: "true", className: "small warn", textContent: complaintOf(error).message }));
  return found;
}
