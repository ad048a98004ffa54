"""All that a rewind can put back: a worktree's files, its index and its HEAD.

A moment is stored as a commit of the files whose message has the rest, so its id also serves
wherever git takes a tree. A snapshot by an earlier Orca is a bare tree, and has only the files.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from sessions_app.git.checkout import git_folder
from sessions_app.git.command import git_fields, git_line, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import NOBODY, setting
from sessions_app.git.snapshots.objects import Objects, lines
from sessions_app.git.snapshots.store import Held, Store
from sessions_app.git.trees import ABSENT, Entry, index_info, scratch_index

MOST_COMMITS = 200
# How HEAD's log words a commit that was made in this worktree, as against one that arrived.
MADE_HERE = re.compile(
    r"(commit|cherry-pick|revert|am|.*\((pick|reword|edit|squash|fixup|continue)\))[: ]"
)
# One move brings out several commits of a sandbox, so the log names those that were made there.
MADE_INSIDE = "in the sandbox:"


@dataclass(frozen=True)
class Moment:
    files: str
    index: str = ""
    head: str = ""  # empty before the first commit
    committed: str = ""  # HEAD's tree
    branch: str = ""
    made_here: list[str] = field(default_factory=list)
    sparse: bool = False

    @property
    def has_only_files(self) -> bool:
        return not self.index

    def held(self, name: str) -> Held:
        trees = filter(None, (self.files, self.index, self.committed))
        return Held(list(trees), list(filter(None, (name, self.head))))


def write_moment(objects: Objects, moment: Moment) -> str:
    """The same moment always gets the same id."""
    rest = {key: value for key, value in asdict(moment).items() if key != "files"}
    nobody = f"{NOBODY} 0 +0000"
    text = f"tree {moment.files}\nauthor {nobody}\ncommitter {nobody}\n\n{json.dumps(rest)}\n"
    return objects.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text).strip()


def read_moment(store: Store, name: str) -> Moment | None:
    """None if it has been pruned."""
    asking = ("cat-file", "--batch=%(objecttype)")
    kind, _, text = store.everything.git(*asking, stdin=f"{name}\n").partition("\n")
    if kind != "commit":
        return Moment(name) if kind == "tree" else None
    return Moment(text.split()[1], **json.loads(text.partition("\n\n")[2]))


def index_tree(worktree: str, store: Store) -> str:
    """A tree cannot hold a conflict, so for such a file it has our side."""
    with scratch_index() as index:
        with suppress(FileNotFoundError):
            shutil.copy2(git_folder(worktree) / "index", index["GIT_INDEX_FILE"])
        there = index | store.variables
        with suppress(GitError):
            return git_line(worktree, "write-tree", "--missing-ok", variables=there)
        unmerged = git_fields(worktree, "ls-files", "-z", "--unmerged", variables=there)
        rows = [(*about.split(), path) for about, path in (e.split("\t", 1) for e in unmerged)]
        entries = [Entry(path, ABSENT, blob) for _mode, blob, _stage, path in rows]
        entries += [Entry(path, mode, blob) for mode, blob, stage, path in rows if stage == "2"]
        given = index_info(entries)
        run_git(worktree, "update-index", "-z", "--index-info", stdin=given, variables=there)
        return git_line(worktree, "write-tree", "--missing-ok", variables=there)


def commits_made_here(worktree: str, *, by_anyone: bool = False) -> list[str]:
    """The agents commit as the user does, so one with another committer is someone else's."""
    listing = ("log", "--no-color", "--format=%ce%x00%H%x00%gs")
    latest = ("--walk-reflogs", f"--max-count={MOST_COMMITS}", "HEAD", "--")
    moves = _rows(run_git(worktree, *listing, *latest, ok_statuses=(0, 128)))
    made = [each for _committer, commit, words in moves for each in _made_by(commit, words)]
    known = (setting(worktree, "user.email"), setting(worktree, "committer.email"))
    users = set(filter(None, (*known, os.environ.get("GIT_COMMITTER_EMAIL"))))
    if by_anyone or not users:
        return made
    if unseen := set(made) - {commit for _committer, commit, _words in moves}:
        alone = ("--no-walk", "--ignore-missing", "--stdin")
        moves += _rows(run_git(worktree, *listing, *alone, stdin=lines(unseen)))
    by_user = {commit for committer, commit, _words in moves if committer in users}
    return [each for each in made if each in by_user]


def _rows(listing: str) -> list[list[str]]:
    return [line.split("\0") for line in listing.split("\n") if "\0" in line]


def _made_by(commit: str, words: str) -> list[str]:
    if words.startswith(MADE_INSIDE):
        return words.removeprefix(MADE_INSIDE).split()
    return [commit] if MADE_HERE.match(words) else []
