"""A short cut for searching a large worktree, where opening every file would take most of the time.

The first search starts a copy of HEAD's text, in one temporary file that has no name. Later ones
read that, and ask git what differs from it. So the copy need not be current for them to be right.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

from sessions_app.git.browsing.reading import LARGEST_TEXT, MEGABYTE
from sessions_app.git.command import git_fields, git_line, run_git
from sessions_app.git.errors import GitError

FEWEST_FILES, MOST_BYTES, MOST_COPIES = 5000, 256 * MEGABYTE, 3
KEPT_SECONDS, GIT_SECONDS = 15 * 60, 5
MOST_UNSURE = 500  # files; past that, `git grep` is as quick
AS_IN_GIT = ":(attr:!filter !ident !working-tree-encoding)"


@dataclass
class Copy:
    """Each text is in lower case, after two NULs, its path and a third NUL."""

    tree: str
    file: IO[bytes]
    pieces: list[tuple[int, int]] = field(default_factory=list)  # the length and offset of each
    left_out: set[str] = field(default_factory=set)  # on disk they may differ, unknown to git

    def holders_of(self, wanted: bytes) -> Iterator[str]:
        # A piece at a time, so that the worker's other threads get their turns.
        for piece in (os.pread(self.file.fileno(), *place) for place in self.pieces):
            at = piece.find(wanted)
            while at >= 0:
                start = piece.rfind(b"\0\0", 0, at) + 2
                end = piece.index(b"\0", start)
                if at > end:
                    yield os.fsdecode(piece[start:end])
                    end = piece.index(b"\0", at)
                at = piece.find(wanted, end)


# By worktree. None while it is being made, and for one that is too small or too large.
_copies: dict[str, Copy | None] = {}
_lock = threading.Lock()


def prepare(worktree: str, scratch: str) -> None:
    with _lock:
        if worktree not in _copies and sum(map(bool, _copies.values())) < MOST_COPIES:
            _copies[worktree] = None
            threading.Thread(target=_keep_copy, args=(worktree, scratch), daemon=True).start()


def candidates(worktree: str, typed: str) -> list[str] | None:
    """The first few hundred files that may hold the text, or None if there is no short cut."""
    if not (copy := _copies.get(worktree)) or not typed.isascii():
        return None
    differing = ("diff-index", "-z", "--name-only", "--relative", "--ignore-submodules", copy.tree)
    with ThreadPoolExecutor() as pool, suppress(GitError):
        asked = [
            pool.submit(git_fields, worktree, *command, within=GIT_SECONDS)
            for command in (differing, ("ls-files", "-z", "--others", "--exclude-standard"))
        ]
        holders = list(islice(copy.holders_of(typed.lower().encode()), 2 * MOST_UNSURE))
        unsure = copy.left_out.union(*(each.result() for each in asked))
        if len(unsure) <= MOST_UNSURE:
            return sorted(unsure.union(holders))
    return None


def _keep_copy(worktree: str, scratch: str) -> None:
    with suppress(GitError, OSError, ValueError):  # ValueError is for a blob that is missing
        _copies[worktree] = _copy_of(worktree, scratch)
    # Its file closes with the last search that reads it.
    timer = threading.Timer(KEPT_SECONDS, _copies.pop, (worktree, None))
    timer.daemon = True
    timer.start()


def _copy_of(worktree: str, scratch: str) -> Copy | None:
    tree = git_line(worktree, "rev-parse", "HEAD^{tree}")
    blobs = []
    for entry in git_fields(worktree, "ls-tree", "-r", "-l", "-z", tree):
        facts, _, path = entry.partition("\t")
        mode, _, name, length = facts.split()
        if mode.startswith("100") and int(length) <= LARGEST_TEXT:
            blobs.append((path, name, int(length)))
    if len(blobs) < FEWEST_FILES or sum(size for *_, size in blobs) > MOST_BYTES:
        return None
    plain = set(git_fields(worktree, "ls-files", "-z", "-v", AS_IN_GIT))
    copy = Copy(tree, tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    copy.left_out = {path for path, *_ in blobs if f"H {path}" not in plain}
    for batch in _batches(blobs):
        names = "".join(f"{name}\n" for _, name, _ in batch)
        printed = os.fsencode(run_git(worktree, "cat-file", "--batch", stdin=names))
        end, texts = 0, []
        for path, _, size in batch:
            start = printed.index(b"\n", end) + 1
            end = start + size + 1
            if b"\0" not in (text := printed[start:end]):
                texts += [b"\0\0", os.fsencode(path), b"\0", text.lower()]
        offset = copy.file.tell()
        copy.pieces.append((copy.file.write(b"".join([*texts, b"\0"])), offset))
    copy.file.flush()
    return copy


def _batches(blobs: list[tuple[str, str, int]]) -> Iterator[list[tuple[str, str, int]]]:
    start = size = 0
    for end, blob in enumerate(blobs, 1):
        size += blob[2]
        if size >= MEGABYTE or end == len(blobs):
            yield blobs[start:end]
            start, size = end, 0
