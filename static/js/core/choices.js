/**
 * @typedef {object} Choices Where and how a New chat draft is to run.
 * @property {Record<string, string>} picks By picker. `place` is "worktree:ID", or "repository:ID" for a new one.
 * @property {string} page The worktree that the address named when they were made, if any.
 * @property {Making} [making]
 *
 * @typedef {{place: string, name: string, opId: string, worktree?: string}} Making A worktree that a Send has asked for.
 */

/**
 * What the pickers show when the page opens on a draft.
 * @param {Choices} choices
 * @param {string} page The worktree that the address names, if any.
 * @param {boolean} asked The user has just asked for this address, and not come back to it.
 * @returns {Record<string, string>}
 */
export function picksOnArrival({ picks, page: earlierPage, making }, page, asked) {
  if (page && (asked || page !== earlierPage)) return { ...picks, place: `worktree:${page}` };
  if (making?.worktree && making.place === picks.place) return { ...picks, place: `worktree:${making.worktree}` };
  return picks;
}
