"""Comparing git trees, and building small ones in an index that is thrown away."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import nul_ended
from sessions_app.git.snapshots.objects import Objects

ABSENT, SUBMODULE, LINK = "000000", "160000", "120000"


@dataclass(frozen=True)
class Entry:
    path: str
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != ABSENT

    @property
    def hashed(self) -> bool:
        """Git leaves the id of a file on disk as zeros."""
        return bool(self.blob.strip("0"))


@dataclass(frozen=True)
class Difference:
    old: Entry
    new: Entry


def read_raw(fields: list[str]) -> tuple[list[Difference], list[str]]:
    """Git's `--raw -z` records, and the fields that follow them."""
    found, at = [], 0
    while at < len(fields) and fields[at].startswith(":"):
        old_mode, new_mode, old_blob, new_blob, status = fields[at][1:].split(" ")
        end = at + (2 if status[0] in "RC" else 1)
        old, new = Entry(fields[at + 1], old_mode, old_blob), Entry(fields[end], new_mode, new_blob)
        found.append(Difference(old, new))
        at = end + 1
    return found, fields[at:]


def differences_between(objects: Objects, old: str, new: str) -> list[Difference]:
    listing = ("diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", old, new)
    return [] if old == new else read_raw(objects.git(*listing).split("\0")[:-1])[0]


def index_info(entries: Iterable[Entry]) -> str:
    return nul_ended(f"{entry.mode} {entry.blob}\t{entry.path}" for entry in entries)


@contextmanager
def scratch_index() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory(prefix="orca-index-") as folder:
        yield {"GIT_INDEX_FILE": str(Path(folder, "index"))}


def shown_name(path: str) -> str:
    """Bytes that are not UTF-8 become escapes, so that two such names stay apart."""
    return os.fsencode(path).decode(errors="backslashreplace")


def some_of(paths: Iterable[str], most: int = 5) -> str:
    names = sorted(map(shown_name, paths))
    words = {"shown": ", ".join(names[:most]), "n": f"{len(names) - most:,}"}
    return _("%(shown)s and %(n)s more") % words if len(names) > most else words["shown"]
