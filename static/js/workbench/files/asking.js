/** Asking the server for the pieces that it draws of a worktree's files. */
import { Refusal } from "../../lib/api.js";
import { parse } from "../../lib/dom.js";

const PATIENCE = 15_000;

/**
 * @param {string} worktree
 * @param {string} piece
 * @param {Record<string, string> | URLSearchParams} [query]
 */
export const addressOf = (worktree, piece, query = {}) => `/worktrees/${worktree}/files/${piece}?${new URLSearchParams(query)}`;

/** Rejects as `call` does. @param {string} url */
export async function answerAt(url) {
  const response = await fetch(url, { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(PATIENCE) });
  if (response.ok) return response;
  throw new Refusal(await response.json());
}

/** @param {string} url */
export const drawn = async (url) => parse(await (await answerAt(url)).text());

/** What is typed to find a file may end in a line, as in "cart.py:12". @param {string} typed */
export function withoutLine(typed) {
  const [, text, line] = /^(.*?)(?::(\d*)(?:[:-]\d*)?)?$/s.exec(typed.trim()) ?? [];
  return { text, line: Number(line) || 0 };
}
