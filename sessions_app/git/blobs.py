"""What one version of a changed file holds: some of its lines, or an image."""

import os
import re
from contextlib import suppress

from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.lfs import LONGEST_POINTER
from sessions_app.git.snapshots.store import Store

LARGEST_BLOB = 20_000_000
LARGEST_IMAGE = 10_000_000
LONGEST_LINE = 10_000
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")


def require_blob(store: Store, blob: str, largest: int = LARGEST_BLOB) -> None:
    if not store.has(blob):
        raise GitError("no_such_version", _("That version is gone. Open the changes again."))
    _require_within(int(store.git("cat-file", "-s", blob)), largest)


def count_lines(store: Store, blob: str) -> int:
    """Of a blob that is known to be there, and not too large."""
    content = _content(store, blob)
    return content.count(b"\n") + (content[-1:] not in (b"", b"\n"))


def lines_of(store: Store, blob: str, first: int, last: int) -> list[str]:
    require_blob(store, blob)
    lines = _content(store, blob).removesuffix(b"\n").split(b"\n", last)[first - 1 : last]
    return [line.decode(errors="replace")[:LONGEST_LINE] for line in lines]


def image_of(store: Store, blob: str) -> bytes:
    require_blob(store, blob, LARGEST_IMAGE)
    content = _content(store, blob)
    if not (pointer := len(content) <= LONGEST_POINTER and LFS_POINTER.match(content)):
        return content
    name = pointer[1].decode()
    path = store.common / "lfs/objects" / name[:2] / name[2:4] / name
    with suppress(FileNotFoundError):
        if not path.is_symlink():
            _require_within(path.stat().st_size, LARGEST_IMAGE)
            return path.read_bytes()
    raise GitError("no_such_version", _("This version is in Git LFS, and has not been downloaded."))


def _content(store: Store, blob: str) -> bytes:
    return os.fsencode(store.git("cat-file", "blob", blob))


def _require_within(size: int, largest: int) -> None:
    if size > largest:
        message = _("This file is too large to show: it is over %(largest)s MB.") % {
            "largest": largest // 1000000
        }
        raise GitError("file_too_large", message)
