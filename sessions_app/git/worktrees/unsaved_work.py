"""What removing a worktree would lose."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.changes import uncommitted
from sessions_app.git.checkout import common_git_folder, empty_tree, git_folder, operation_under_way
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.nested import has_edits, is_repository
from sessions_app.git.refs import find_commit
from sessions_app.git.trees import SUBMODULE, scratch_index, some_of
from sessions_app.git.untrusted import current_detour, is_untrusted
from sessions_app.git.worktree_list import list_worktrees, record_of


def check_removable(repository: str, worktree: str, *, force: bool) -> bool:
    """Returns whether it has uncommitted work."""
    path = Path(worktree)
    main, *linked = list_worktrees(repository)
    if path in (main.path, Path(repository)):
        raise GitError(
            "main_checkout", _("This is the repository itself, which Orca never removes.")
        )
    listed = next((each for each in linked if each.path == path), None)
    if listed and listed.locked:
        raise GitError(
            "worktree_locked",
            _("It is locked. Run `git worktree unlock %(path)s` first.") % {"path": path},
        )
    if listed is None or listed.missing:
        require_nothing_stranded(repository, path)
        return False
    inside = [str(e.path) for e in linked if path in e.path.parents and not e.missing]
    stores = {store.resolve(): store for store in _submodule_stores(git_folder(path))}
    holds_work = has_edits if current_detour() or is_untrusted(path) else _unsaved
    for nested in _nested_repositories(path):
        stores[git_folder(nested).resolve()] = nested
        inside += [str(nested)] if holds_work(nested) else []
    inside += [str(shown) for store, shown in stores.items() if _has_unpushed(store)]
    _refuse_for(inside)
    _require_no_autostash(worktree)
    unsaved = _unsaved(path)
    if unsaved and not force:
        raise GitError(
            "unsaved_work",
            _("This worktree has uncommitted work: %(names)s.") % {"names": unsaved},
        )
    return bool(unsaved)


def require_nothing_stranded(repository: str, missing: Path) -> None:
    """Git's record of a missing worktree holds its submodules' commits."""
    if record := record_of(Path(common_git_folder(repository)), missing):
        _refuse_for([str(store) for store in _submodule_stores(record) if _has_unpushed(store)])


def _refuse_for(repositories: list[str]) -> None:
    if repositories:
        raise GitError(
            "nested_repository",
            _(
                "A snapshot cannot hold the work in %(names)s, which is a repository of its "
                "own. Commit and push it there, or move it out, or delete it."
            )
            % {"names": some_of(set(repositories))},
        )


def _require_no_autostash(worktree: str) -> None:
    """It is in no stash list: only git's record of the worktree knows of it."""
    operation = operation_under_way(worktree)
    in_rebase = any(git_folder(worktree).glob("rebase-*/autostash"))
    if operation and (in_rebase or find_commit(worktree, "MERGE_AUTOSTASH")):
        raise GitError(
            "operation_under_way",
            _(
                "A %(operation)s is under way, and git has put uncommitted work aside until it "
                "ends. Finish or abort it first."
            )
            % {"operation": operation},
        )


def _unsaved(folder: Path) -> str:
    worktree = str(folder)
    if operation := operation_under_way(worktree):
        return _("a %(operation)s is under way") % {"operation": operation}
    # Only its filter can tell that a file which was rewritten is still the same.
    with suppress(GitError):
        run_git(worktree, "update-index", "-q", "--refresh", write=True)
    changed = (file.path for file in uncommitted(worktree))
    return some_of({*changed, *staged_paths(worktree), *hidden_edits(worktree)})


def hidden_edits(worktree: str) -> list[str]:
    """To files that git was told to skip, or to assume unchanged."""
    flagged = [
        line[2:]
        for line in git_fields(worktree, "ls-files", "-z", "-v", "--stage")
        if line[0] in "Ssh" and os.path.lexists(Path(worktree, line.partition("\t")[2]))
    ]
    if not flagged:
        return []
    with scratch_index() as index:
        run_git(
            worktree,
            "update-index",
            "-z",
            "--index-info",
            stdin=nul_ended(flagged),
            variables=index,
        )
        refreshing = ("update-index", "-q", "--really-refresh")
        run_git(worktree, *refreshing, variables=index, ok_statuses=(0, 1), write=True)
        return git_fields(worktree, "diff-files", "-z", "--name-only", variables=index, write=True)


def staged_paths(worktree: str) -> list[str]:
    head = find_commit(worktree, "HEAD") or empty_tree(worktree)
    return git_fields(worktree, "diff-index", "-z", "--cached", "--name-only", head, "--")


def _nested_repositories(folder: Path) -> Iterator[Path]:
    staged = git_fields(folder, "ls-files", "-z", "--stage")
    names = [entry.partition("\t")[2] for entry in staged if entry.startswith(SUBMODULE)]
    others = git_fields(folder, "ls-files", "-z", "--others")  # the ignored ones too
    for name in names + [other for other in others if other.endswith("/")]:
        if is_repository(folder, name):
            yield folder / name
            yield from _nested_repositories(folder / name)


def _submodule_stores(own: Path) -> Iterator[Path]:
    """They outlast a submodule that was removed or is no longer checked out."""
    for parent, folders, files in os.walk(own / "modules"):
        if "HEAD" in files and "objects" in folders:
            folders.clear()
            yield Path(parent)
            yield from _submodule_stores(Path(parent))


def _has_unpushed(store: Path) -> bool:
    """Its commits and stash go with the worktree, unless a remote has them."""
    there = {"GIT_DIR": str(store), "GIT_WORK_TREE": str(store)}
    tips = ["--branches", "--glob=refs/stas[h]"]
    tips += [] if _only_fetched(store) else ["--ignore-missing", "HEAD"]
    asking = ("rev-list", "--max-count=1", *tips, "--not", "--remotes", "--")
    return bool(run_git(store, *asking, variables=there))


def _only_fetched(store: Path) -> bool:
    """A submodule may be pinned to a commit that came from its remote but is on no branch there."""
    log = store / "logs/HEAD"
    moves = log.read_bytes().splitlines() if log.is_file() else []
    kinds = [move.partition(b"\t")[2].partition(b":")[0] for move in moves]
    return kinds[:1] == [b"clone"] and set(kinds) <= {b"clone", b"checkout"}
