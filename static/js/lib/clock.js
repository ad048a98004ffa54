/** Times that only the browser can show: in its own zone, and ticking. */
import { all, one, word } from "./dom.js";

const { lang } = document.documentElement;
/** The page's language, as it is written in the reader's country. */
const LOCALE = navigator.languages.find((each) => each.split("-")[0] === lang.split("-")[0]) ?? lang;
const EXACT = new Intl.DateTimeFormat(LOCALE, { timeStyle: "medium", dateStyle: "short" });
const NEAR = new Intl.DateTimeFormat(LOCALE, { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
let serverAhead = 0;

/** @param {number} now The server's time, which the moments on the page are in. */
export function setServerTime(now) {
  serverAhead = now - Date.now();
}

/** @param {ParentNode} within */
export function showTimes(within) {
  for (const time of all("time[data-clock]", within)) {
    time.textContent = (time.dataset.clock === "exact" ? EXACT : NEAR).format(new Date(time.getAttribute("datetime") ?? ""));
  }
  showElapsed(within);
}

/** @param {ParentNode} within */
export function showElapsed(within) {
  for (const element of all("[data-since]", within)) {
    const seconds = Math.floor((Date.now() + serverAhead - Date.parse(element.dataset.since ?? "")) / 1000);
    element.hidden = seconds < Number(element.dataset.after);
    one("time", element).textContent = duration(seconds);
  }
  for (const element of all("[data-until]", within)) {
    const seconds = Math.ceil((Date.parse(element.dataset.until ?? "") - Date.now() - serverAhead) / 1000);
    one("time", element).textContent = duration(Math.max(seconds, 0));
  }
}

/** @param {number} seconds */
function duration(seconds) {
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return word(parts.h ? "hours" : parts.m ? "minutes" : "seconds", parts);
}
