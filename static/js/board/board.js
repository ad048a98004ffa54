/** The board: its ticks, and redrawing it without taking anything from under the user's hands. */
import { SETTLING } from "../core/succession.js";
import { showElapsed } from "../lib/clock.js";
import { openDialog } from "../lib/dialogs.js";
import { all, morph, on, one, parse } from "../lib/dom.js";

const TICK = ".work input[type=checkbox]";
const MOVABLE = "#board .work, #board header";
const LONGEST_PRESS = 5000; // its end may never be reported, as after a menu

/** These outlast the view, so that looking at a chat and coming back loses nothing. @type {Set<string>} */
const ticked = new Set();
let showsArchived = false;
let lastTicked = "";

/** What arrived during a press, and the board that it was for. @type {{html: string, groups: Element} | null} */
let held = null;
let pressing = 0;
/** @type {Map<string, number>} */
const settlesAt = new Map();

/** @returns {HTMLInputElement[]} */
const ticks = (/** @type {ParentNode} */ within = document) => all(TICK, within);

/** Takes up the board that a view has come with, and any ticks made before this script arrived. */
export function start() {
  for (const tick of ticks()) if (tick.checked) ticked.add(tick.value);
  showChoices();
}

/** @param {string} html */
export function show(html) {
  const groups = document.getElementById("board-groups");
  held = groups && pressing ? { html, groups } : null;
  if (!groups || pressing) return;
  const [before, focused] = [layout(), document.activeElement];
  const focusedRow = focused?.closest(MOVABLE)?.id;
  const said = focused?.textContent;
  const fresh = parse(html);
  showArchived(fresh);
  showElapsed(fresh);
  morph(groups, [...fresh.childNodes], "innerHTML");

  const news = [];
  for (const [id, now] of layout()) {
    const earlier = before.get(id);
    // A click that was aimed at what stood here a moment ago must not hit this.
    if (Math.abs(now.top - (earlier?.top ?? Infinity)) > 4 || now.acts !== earlier?.acts) settlesAt.set(id, performance.now() + SETTLING);
    if (now.title && earlier && now.stage !== earlier.stage) news.push(now);
    if (now.stage === "landing" && earlier?.stage !== "landing") ticked.delete(id.replace("work-", "worktree="));
  }
  showChoices();
  markUnsettled();
  const status = one("#board-news");
  if (news.length) status.textContent = news.map((each) => filled(status.dataset.words, each)).join(". ");
  // The title, and never the next button, which a second Enter would press.
  if (focused && focusedRow && (document.activeElement === document.body || focused.textContent !== said)) {
    const ids = [focused.id, `${focusedRow}-title`];
    (ids.map((id) => document.getElementById(id)).find(Boolean) ?? groups.querySelector("a"))?.focus({ preventScroll: true });
  }
}

function layout() {
  return new Map(
    all(MOVABLE).map((each) => {
      const { stage, title: group } = each.closest("section")?.dataset ?? {};
      const acts = all(".buttons > *", each).map((button) => button.id + button.textContent).join();
      return [each.id, { top: each.getBoundingClientRect().top, acts, stage, group, title: each.querySelector(".title")?.textContent }];
    }),
  );
}

function markUnsettled() {
  for (const [id, at] of settlesAt) {
    const unsettled = at > performance.now();
    document.getElementById(id)?.toggleAttribute("data-unsettled", unsettled);
    if (!unsettled) settlesAt.delete(id);
  }
  if (settlesAt.size) setTimeout(markUnsettled, Math.min(...settlesAt.values()) - performance.now() + 1);
}

function showChoices() {
  const bar = document.getElementById("board-selection");
  if (!bar) return;
  showArchived(document);
  for (const tick of ticks()) tick.checked = ticked.has(tick.value);
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-tick-group]"))) {
    const group = ticks(box.closest("section") ?? undefined);
    box.checked = group.every((tick) => tick.checked);
    box.indeterminate = !box.checked && group.some((tick) => tick.checked);
  }
  const n = ticks().filter((tick) => tick.checked).length;
  const count = one("[data-count]", bar);
  bar.hidden = !n;
  count.textContent = filled(count.dataset.words, { n });
  for (const button of all("[data-bulk]", bar)) {
    const taken = takenBy(button);
    const [base, another] = new Set(taken.map((tick) => tick.dataset.base));
    const words = another ? button.dataset.wordsForSeveral : button.dataset.words;
    button.hidden = !taken.length;
    if (words) button.textContent = filled(words, { n: taken.length, base });
  }
}

/** @param {ParentNode} within */
function showArchived(within) {
  const button = all("#show-archived", within)[0];
  if (!button || button.ariaExpanded === String(showsArchived)) return;
  button.ariaExpanded = String(showsArchived);
  [button.textContent, button.dataset.otherWords] = [button.dataset.otherWords ?? "", button.textContent ?? ""];
}

/** The ticked rows that a button of the selection applies to. @param {HTMLElement} button */
const takenBy = (button) => ticks().filter((tick) => tick.checked && tick.matches(button.dataset.takes ?? "*"));

/**
 * @param {string | undefined} words
 * @param {Record<string, unknown>} values
 */
const filled = (words, values) => (words ?? "").replace(/{(\w+)}/g, (_, key) => String(values[key]));

/**
 * @param {HTMLInputElement[]} boxes
 * @param {boolean} checked
 */
function choose(boxes, checked) {
  for (const { value } of boxes) ticked[checked ? "add" : "delete"](value);
  showChoices();
}

on("click", TICK, (/** @type {HTMLInputElement} */ tick, { shiftKey }) => {
  const shown = ticks().filter((each) => each.offsetParent);
  const ends = [shown.indexOf(tick), shown.findIndex(({ value }) => value === lastTicked)].sort((a, b) => a - b);
  lastTicked = tick.value;
  choose(shiftKey && ends[0] !== -1 ? shown.slice(ends[0], (ends[1] ?? 0) + 1) : [tick], tick.checked);
});
on("click", "[data-tick-group]", (/** @type {HTMLInputElement} */ box) => choose(ticks(box.closest("section") ?? undefined), box.checked));
on("click", "[data-untick]", () => {
  ticks().find((tick) => tick.checked)?.focus({ preventScroll: true });
  choose(ticks(), false);
});
on("click", "#show-archived", () => {
  showsArchived = !showsArchived;
  choose(showsArchived ? [] : ticks(one("#group-archived")), false);
});

/** The rows that the open dialog is about. @type {HTMLInputElement[]} */
let asked = [];
on("click", "[data-bulk]", (button) => {
  asked = takenBy(button);
  openDialog(`${button.dataset.bulk}?${asked.map(({ value }) => value).join("&")}`);
});
for (const done of ["dialog-done", "board-done"]) document.addEventListener(done, () => choose(asked, false));
one("#dialog").addEventListener("close", () => setTimeout(() => (asked = [])));

// Up and down go to the same control of the next row.
on("keydown", ".work :is(input, a, button)", (control, event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[/** @type {string} */ (event.key)];
  if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
  const rows = all(".work").filter((row) => row.offsetParent);
  const next = rows[rows.findIndex((row) => row.contains(control)) + step];
  event.preventDefault();
  if (next) ((control.matches("input") && ticks(next)[0]) || one(".title", next)).focus();
});

// Nothing moves between a press and its click, which comes before any timer.
on("pointerdown", "#board", () => {
  clearTimeout(pressing);
  pressing = setTimeout(release, LONGEST_PRESS);
});
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => {
    if (!pressing) return;
    clearTimeout(pressing);
    pressing = setTimeout(release, 50); // a finger's click may come a moment later
  });
}

function release() {
  pressing = 0;
  if (held?.groups.isConnected) show(held.html);
}
