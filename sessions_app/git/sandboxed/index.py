"""Carrying what is staged out of the sandbox.

Only modes, ids and paths cross. The times and flags by which git skips a file do not, or an edit
could be hidden from a review.
"""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import setting
from sessions_app.git.sandboxed.objects import Confined
from sessions_app.git.trees import SUBMODULE

LISTING = ("ls-files", "-z", "--stage", "-t")
ENTRY = re.compile(
    r"[A-Z] (100644|100755|120000|160000) ([0-9a-f]{40}|[0-9a-f]{64}) ([0-3])\t(.+)", re.DOTALL
)
EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)
LONGEST_LISTING = 200_000_000  # bytes

Listing = set[str]  # a line for each entry


@dataclass(frozen=True)
class Changes:
    gone: Listing
    new: Listing

    @classmethod
    def between(cls, old: Listing, new: Listing) -> "Changes":
        return cls(old - new, new - old)

    def __bool__(self) -> bool:
        return bool(self.gone or self.new)

    @property
    def paths(self) -> set[str]:
        return set(map(path_of, self.gone | self.new))

    @property
    def blobs(self) -> set[str]:
        return {line.split(" ")[2] for line in self.new if line[2:8] != SUBMODULE}

    def without(self, paths: Collection[str]) -> "Changes":
        gone, new = ({e for e in side if path_of(e) not in paths} for side in (self.gone, self.new))
        return Changes(gone, new)


def path_of(line: str) -> str:
    return line.partition("\t")[2]


def gitlinks_in(listing: Listing) -> set[str]:
    return {path_of(line) for line in listing if line[2:8] == SUBMODULE}


def real_listing(worktree: Path, index: Path) -> Listing:
    return set(git_fields(worktree, *LISTING, variables={"GIT_INDEX_FILE": str(index)}))


def staged_inside(confined: Confined, base: Listing) -> tuple[Listing, Changes]:
    listing = _fields(confined, *LISTING)
    changes = Changes.between(base, listing)
    if not all(map(ENTRY.fullmatch, changes.new)):
        raise GitError("damaged", _("Its index is damaged."))
    if changes.blobs.intersection(EMPTY_BLOBS):  # as `git add --intent-to-add` lists a file
        only_meant = ("diff-files", "-z", "--name-only", "--diff-filter=A", "--ignore-submodules")
        changes = changes.without(_fields(confined, *only_meant))
    return listing, changes


def stage(
    worktree: Path, changes: Changes, listing: Listing, index: dict[str, str] | None = None
) -> None:
    """Each changed path gets all its entries in `listing`, of which a conflict has several."""
    paths = changes.paths
    entries = sorted(line for line in listing if path_of(line) in paths)
    nothing = "0" * len(min(changes.gone | changes.new).split(" ")[2])
    removals = (f"0 {nothing} 0\t{path}" for path in paths)
    given = nul_ended([*removals, *(line[2:] for line in entries)])
    run_git(worktree, "update-index", "-z", "--index-info", stdin=given, variables=index)
    left_out = [path_of(line) for line in entries if line.startswith("S")]
    if left_out and setting(worktree, "core.sparseCheckout", "--type=bool") == "true":
        skipping = ("update-index", "-z", "--skip-worktree", "--stdin")
        run_git(worktree, *skipping, stdin=nul_ended(left_out), variables=index)
    refreshing = ("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    run_git(worktree, *refreshing, ok_statuses=(0, 1), variables=index)


def _fields(confined: Confined, *command: str) -> set[str]:
    with confined(command, "") as printed:
        if os.fstat(printed.fileno()).st_size > LONGEST_LISTING:
            raise GitError("too_large", _("Its index is too large."))
        return set(os.fsdecode(printed.read()).split("\0")[:-1])
