"""Following lines from one version of a file to another."""

import re

HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)")


def carry(hunks: str, line: int, end_line: int = 0, *, cut: bool = False) -> int | None:
    """The number of `line` in the new version.

    None if anything from there to `end_line` was changed, or lies past where a diff was cut.
    """
    old, new, last = 1, 1, max(line, end_line)
    for text in hunks.removesuffix("\n").split("\n") if hunks else ():
        if header := HUNK_HEADER.match(text):
            if int(header[1]) > last:
                return line + new - old
            old, new = max(int(header[1]), 1), max(int(header[2]), 1)
        elif text.startswith("+"):
            if old > line:
                return None
            new += 1
        elif text.startswith("-"):
            if old >= line:
                return None
            old += 1
        elif not text.startswith("\\"):
            if old == last:
                return line + new - old
            old, new = old + 1, new + 1
    return None if cut else line + new - old
