"""All that a rewind can put back: a worktree's files, its index and its HEAD.

A moment is stored as a commit of the files whose message has the rest, so its id also serves
wherever git takes a tree. A snapshot by an earlier Orca is a bare tree, and has only the files.
"""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from sessions_app.git.checkout import git_folder
from sessions_app.git.command import GitError, git_line, run_git
from sessions_app.git.objects import Objects
from sessions_app.git.store import Held, Store
from sessions_app.git.trees import scratch_index

MOST_COMMITS = 200
# How HEAD's log words a commit that was made in this worktree, as against one that arrived.
MADE_HERE = re.compile(
    r"(\w+) (commit|cherry-pick|revert|am|.*\((pick|reword|edit|squash|fixup|continue)\))[: ]"
)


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
    nobody = "Orca <orca@localhost> 0 +0000"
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
    """Empty while the index has conflicts, which a tree cannot hold."""
    with scratch_index() as index:
        with suppress(FileNotFoundError):
            shutil.copy2(git_folder(worktree) / "index", index["GIT_INDEX_FILE"])
        try:
            return git_line(
                worktree, "write-tree", "--missing-ok", variables=index | store.variables
            )
        except GitError:
            if not run_git(worktree, "ls-files", "--unmerged", variables=index):
                raise
            return ""


def commits_made_here(worktree: str) -> list[str]:
    listing = ("log", "--walk-reflogs", f"--max-count={MOST_COMMITS}", "--format=%H %gs")
    moves = run_git(worktree, *listing, "--no-color", "HEAD", "--", ok_statuses=(0, 128))
    return [found[1] for move in moves.split("\n") if (found := MADE_HERE.match(move))]
