"""What an edit that waits for approval would do. Claude's request omits what is overwritten."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orca_web.platform.text import storable
from sessions_app.providers import hunks
from sessions_app.providers.contract import Json
from sessions_app.providers.events import ToolCall

LARGEST_COMPARED = 256 * 1024  # bytes; it is read on the loop that every chat shares


def against_the_file(call: ToolCall, given: Json, folder: Path) -> ToolCall:
    match call.name, given:
        case "Write", {"file_path": str(path), "content": str(new)}:
            old = None
        case "Edit", {
            "file_path": str(path),
            "old_string": str(old),
            "new_string": str(new),
            "replace_all": True,
        }:
            pass
        case _:
            return call
    with suppress(OSError, ValueError, RuntimeError):  # the last is a loop of links
        file = (folder / path).resolve()
        if not file.is_file():
            return call
        size = file.stat().st_size
        # Viewers see the card, and may read only what is in the worktree.
        if size > LARGEST_COMPARED or not file.is_relative_to(folder.resolve()):
            note = {"overwrites": f"a file of {size:,} bytes"} if old is None else {}
            return replace(call, arguments={**call.arguments, **note})
        before = storable(file.read_text(encoding="utf-8", errors="replace"))
        if old is not None and before.count(old) * len(new) > LARGEST_COMPARED:
            return call
        after = new if old is None else before.replace(old, new)
        return replace(call, diff=hunks.between(before, after) or call.diff)
    return call
