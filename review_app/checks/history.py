"""Making a check's copy a git repository, as a fresh checkout in CI would be.

Its files are all committed, on top of the worktree's history. It has the user's branches and tags,
but none of their configuration, which may hold credentials or name programs.
"""

import time
from contextlib import suppress
from pathlib import Path

from sessions_app.git.command import git_line, run_git
from sessions_app.git.refs import NOBODY, current_branch, find_commit
from sessions_app.git.snapshots.store import Held, Store
from sessions_app.git.snapshots.taking import ATTRIBUTES

REFS = ("refs/heads", "refs/tags", "refs/remotes")
CONFIG = """[core]
repositoryformatversion = 1
[extensions]
objectformat = %s
[user]
name = Orca
email = orca@localhost
"""


def add_history(store: Store, copy: Path, tree: str, objects_at: Path) -> None:
    """`objects_at` is where the check will find the repository's own objects."""
    worktree, folder = store.checkout, copy / ".git"
    branch = f"refs/heads/{current_branch(worktree) or 'detached'}"
    for each in ("objects/pack", "objects/info", "info", Path(branch).parent):
        (folder / each).mkdir(parents=True, exist_ok=True)
    head = find_commit(worktree, "HEAD")
    committed = [git_line(worktree, "rev-parse", f"{head}^{{tree}}")] if head else []
    if committed != [tree]:
        store.copy(Held([tree]), own := store.objects_in(folder), known=committed)
        parent, by = f"parent {head}\n" if head else "", f"{NOBODY} {int(time.time())} +0000"
        text = f"tree {tree}\n{parent}author {by}\ncommitter {by}\n\nThe files to check\n"
        head = own.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text).strip()
    for name, text in {
        "HEAD": f"ref: {branch}\n",
        branch: f"{head}\n",
        "packed-refs": run_git(
            worktree, "for-each-ref", "--format=%(objectname) %(refname)", *REFS
        ),
        "config": CONFIG % git_line(worktree, "rev-parse", "--show-object-format"),
        "info/attributes": ATTRIBUTES,
        "objects/info/alternates": f"{objects_at}\n",
    }.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    for name in ("shallow", "info/exclude"):
        with suppress(FileNotFoundError):
            (folder / name).write_bytes((store.common / name).read_bytes())


def borrowed_objects(store: Store) -> list[Path]:
    """Of other repositories, as after `git clone --reference`."""
    counted = run_git(store.checkout, "count-objects", "-v").splitlines()
    facts = (line.partition(": ") for line in counted)
    return [Path(value) for name, _, value in facts if name == "alternate"]
