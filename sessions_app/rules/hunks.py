"""Following a line from one version of a file to another."""

import re

HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)")


def carry(hunks: str, line: int, *, cut: bool = False) -> int | None:
    """Its number in the new version. None if it was changed, or lies past where a diff was cut."""
    old = new = 1
    for text in hunks.removesuffix("\n").split("\n") if hunks else ():
        if header := HUNK_HEADER.match(text):
            if int(header[1]) > line:
                return line + new - old
            old, new = max(int(header[1]), 1), max(int(header[2]), 1)
        elif text.startswith("+"):
            new += 1
        elif not text.startswith("\\"):
            if old == line:
                return None if text.startswith("-") else new
            old, new = old + 1, new + (not text.startswith("-"))
    return None if cut else line + new - old
