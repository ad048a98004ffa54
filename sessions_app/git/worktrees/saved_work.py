"""The work of removed worktrees, in a bare repository that is never pruned.

It is a shallow one. It has the commits that no other branch has, and the whole of those that they
rest on, so it needs nothing from the user's repository and does not copy all its history.
"""

import shlex
from collections.abc import Collection

from sessions_app.git.command import git_line, run_git
from sessions_app.git.snapshots.objects import lines
from sessions_app.git.snapshots.store import Held, Store

REFS = "refs/orca/saved/"


def keep(
    store: Store, name: str, commit: str, branch: str = "", trees: Collection[str] = ()
) -> str:
    """Returns its ref. `branch` is the worktree's own, which may be deleted at any time."""
    others = ["--not", *([f"--exclude={branch}"] if branch else []), "--branches", "--remotes"]
    own = store.commits(commit, *others)
    parents = store.git("rev-list", "--no-walk", "--parents", "--stdin", stdin=lines(own.commits))
    edge = {commit, *parents.split()} - set(own.commits)
    shallow, saved = store.saved / "shallow", store.objects_in(store.saved)
    with store.locked(alone=True, name="saved.lock"):
        cut = set(shallow.read_text().split()) if shallow.exists() else set()
        cut |= edge - saved.sizes(edge).keys()
        _cut_at(store, cut)
        store.copy(own + Held([*trees, *(f"{each}^{{tree}}" for each in edge)], edge), saved)
        theirs = store.common / "shallow"
        cut_there = set(theirs.read_text().split()) if theirs.exists() else set()
        _cut_at(store, (cut - set(own.commits)) | (cut_there & set(own.commits)))
        (store.saved / f"{REFS}{name}.lock").unlink(missing_ok=True)  # left by a kill
        run_git(store.saved, "update-ref", REFS + name, commit, variables=_there(store))
    return REFS + name


def keep_tree(store: Store, tree: str) -> None:
    store.copy(Held([tree]), store.objects_in(store.saved))


def find(store: Store, ref: str) -> str | None:
    asking = ("rev-parse", "--verify", "--quiet")
    how = {"names": [ref], "ok_statuses": (0, 1), "variables": _there(store)}
    return git_line(store.saved, *asking, **how) or None


def bring_back(store: Store, commit: str) -> bool:
    """Copies it into the user's repository, if the history that it rests on is still there."""
    lacking, theirs = Held(), store.objects_in(store.common)
    if theirs.sizes([commit]):
        return True
    asking = ("rev-list", "--parents", "--ignore-missing", commit, "--")
    rows = list(map(str.split, run_git(store.saved, *asking, variables=_there(store)).splitlines()))
    present = theirs.sizes([row[0] for row in rows])
    for name, *parents in rows:
        if name not in present:
            if not parents and "\nparent " in store.git("cat-file", "commit", name):
                return False
            lacking += Held([f"{name}^{{tree}}"], [name])
    store.hand_back(lacking)
    return bool(rows)


def command(store: Store, ref: str) -> str:
    """What the user runs in their repository to get it as a branch."""
    refspec = f"{ref}:refs/heads/saved-{ref.removeprefix(REFS)}"
    return shlex.join(["git", "fetch", "--update-shallow", str(store.saved), refspec])


def _cut_at(store: Store, commits: set[str]) -> None:
    draft = store.saved / "shallow.new"
    draft.write_text(lines(sorted(commits)))
    draft.replace(store.saved / "shallow")


def _there(store: Store) -> dict[str, str]:
    return {"GIT_DIR": str(store.saved)}
