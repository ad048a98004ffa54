import { on, one, parse, word } from "../lib/dom.js";
import { outbox } from "../lib/state.js";

/**
 * Rows for the prompts that have left the composer and that the server has yet to draw.
 * @param {string} chat
 */
export function pendingRows(chat) {
  return outbox.entries(chat).map(({ opId, text, state }) => {
    const row = parse('<div class="mine"><div class="bubble" dir="auto"></div><div class="row small dim"></div></div>');
    one(".mine", row).dataset.pending = opId;
    one(".bubble", row).textContent = text.slice(0, 4000);
    one(".row", row).textContent = word(state);
    return row;
  });
}

/**
 * A line for each piece of work that has left the composer.
 * @param {string} key
 */
export function startRows(key) {
  return outbox.entries(key).map(({ opId, text, attachments, state, made, complaint }) => {
    const kind = made ? "started" : complaint ? "not-started" : "starting";
    const row = parse(one(`template[data-row=${kind}]`).innerHTML.trim());
    one("div", row).id = `start-${opId}`;
    one(".clip", row).textContent = text.slice(0, 200) || attachments[0]?.name;
    if (made) one("a", row).setAttribute("href", `/chats/${made.chat}`);
    else one("[data-why]", row).textContent = complaint?.message ?? word(complaint?.code ?? state);
    return row;
  });
}

on("click", "[data-start-again], [data-take-back]", (button) => {
  const opId = button.closest("[id^=start-]")?.id.replace("start-", "") ?? "";
  if ("takeBack" in button.dataset) outbox.takeBack(opId);
  else void outbox.startAgain(opId);
  one("#composer textarea").focus();
});
