/** The user's choice to open or close a fold. One that names its activity, such as a review, is chosen anew for each. */
import { all, on } from "../lib/dom.js";
import { boundedStorage } from "../lib/state.js";

/** @type {import("../core/bounded_storage.js").BoundedStorage<{open: boolean, activity: string}>} */
const choices = boundedStorage("fold", 256, (choice) => typeof choice.open === "boolean");

/**
 * @param {string} chat
 * @param {ParentNode} within
 */
export function restoreFolds(chat, within) {
  for (const fold of all("details[data-fold]", within)) {
    const choice = choices.get(`${chat}:${fold.dataset.fold}`);
    if (choice && choice.activity === (fold.dataset.activity ?? choice.activity)) fold.toggleAttribute("open", choice.open);
  }
}

/**
 * A long run of steps goes on in a new block, which stays closed if the user had closed the last.
 * @param {string} chat
 * @param {Element} block One that has just been added.
 */
export function continueFold(chat, block) {
  const [earlier, fold] = [block.previousElementSibling, block].map((each) => each && all(":scope.run > details[data-fold]", each)[0]);
  const choice = earlier && choices.get(`${chat}:${earlier.dataset.fold}`);
  if (!fold || choice?.open !== false) return;
  choices.set(`${chat}:${fold.dataset.fold}`, choice);
  fold.removeAttribute("open");
}

// On the click and not on "toggle", which also fires for what the server opens and closes.
on("click", "details[data-fold] > summary", (summary) => {
  const fold = /** @type {HTMLDetailsElement} */ (summary.parentElement);
  const chat = fold.closest("[data-chat]")?.getAttribute("data-chat");
  choices.set(`${chat}:${fold.dataset.fold}`, { open: !fold.open, activity: fold.dataset.activity ?? "" });
});
