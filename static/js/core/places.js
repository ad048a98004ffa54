/** Finding places in files, as compilers and test runners print them. */
const IN_A_PATH = String.raw`\p{L}\p{N}_@+~./-`;
// A name with an ending, a folder with its last slash, or a file that is known to have no ending.
const LAST = String.raw`[\p{L}\p{N}_]\.\p{L}[\p{L}\p{N}]{0,9}|[\p{L}\p{N}_]/(?![${IN_A_PATH}])|(?:Make|Docker|Gem|Rake|Just)file\b`;
const PATH = String.raw`(?<![:${IN_A_PATH}])(?:file://)?([${IN_A_PATH}]*(?:${LAST}))`;
// `a.py:3:7`, TypeScript's `a.ts(3,7)` and Python's `"a.py", line 3`.
const PLACE = new RegExp(String.raw`${PATH}(?::(\d+)(?::\d+)?|\((\d+),\d+\)|", line (\d+))?`, "gu");

/**
 * A name with neither a folder nor a line is too often no file.
 * @param {string} text
 */
export function placesIn(text) {
  return [...text.matchAll(PLACE)]
    .map(({ 0: whole, 1: path, 2: plain, 3: bracketed, 4: quoted, index }) => ({ path, line: Number(plain ?? bracketed ?? quoted) || undefined, start: index, end: index + whole.length }))
    .filter(({ path, line }) => line || path.includes("/"));
}
