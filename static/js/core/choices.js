/**
 * @typedef {object} Choices Where and how a draft of new work is to run.
 * @property {Record<string, string>} picks By picker. `place` is "worktree:ID", or begins with "repository:ID" for a new one.
 * @property {string} [page] The worktree that the address named when they were made. Work that has come back has none.
 */

/**
 * What the pickers show when the page opens on a draft.
 * @param {Choices} choices
 * @param {string} page The worktree that the address names, if any.
 * @param {boolean} asked The user has just asked for this address, and not come back to it.
 * @returns {Record<string, string>}
 */
export function picksOnArrival({ picks, page: earlierPage }, page, asked) {
  const isAnother = page && earlierPage !== undefined && (asked || page !== earlierPage);
  return isAnother ? { ...picks, place: `worktree:${page}` } : picks;
}
