"""Telling whether a file in Git LFS has changed, without running its filter."""

import hashlib
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from orca_web.platform.plain_files import opened_file
from sessions_app.git.checkout import file_stamp, filters_of
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.snapshots.objects import lines
from sessions_app.git.trees import Entry

LONGEST_POINTER = 1024
POINTER = re.compile(r"^(\w+) blob \d+\nversion .*\noid sha256:(\w{64})\nsize (\d+)$", re.MULTILINE)


def unchanged_lfs_files(worktree: str, paths: list[str]) -> dict[str, Entry]:
    """The index's entry for each of them whose content is still what its pointer names."""
    in_lfs = {path for path, name in filters_of(worktree, paths).items() if name == "lfs"}
    if not in_lfs:
        return {}
    listed = (line.split("\t", 1) for line in git_fields(worktree, "ls-files", "-z", "--stage"))
    entries = [Entry(path, *about.split()[:2]) for about, path in listed if path in in_lfs]
    asking = ("cat-file", "--batch-check=%(objectname) %(objectsize)")
    sizes = run_git(worktree, *asking, stdin=lines(each.blob for each in entries)).splitlines()
    small = [b for b, n in map(str.split, sizes) if n.isdigit() and int(n) <= LONGEST_POINTER]
    texts = run_git(worktree, "cat-file", "--batch", stdin=lines(small))
    pointers = {blob: (digest, int(size)) for blob, digest, size in POINTER.findall(texts)}
    return {
        each.path: each
        for each in entries
        if each.blob in pointers and _matches(worktree, each, *pointers[each.blob])
    }


def _matches(worktree: str, entry: Entry, digest: str, size: int) -> bool:
    with suppress(OSError):
        status = (path := Path(worktree, entry.path)).lstat()
        alike = status.st_size == size and bool(status.st_mode & 0o100) == (entry.mode == "100755")
        stamp = [*file_stamp(path), status.st_ctime_ns]
        return alike and _digest(worktree, entry.path, *stamp) == digest
    return False


@lru_cache(maxsize=10_000)
def _digest(worktree: str, name: str, *_stamp: int) -> str:
    with opened_file(worktree, name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
