"""What is at a path that the user gave."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sessions_app.git.command import git_line
from sessions_app.git.errors import GitError
from sessions_app.git.suggesting import Suggestion, suggest
from sessions_app.git.typed_paths import find_folder, is_utf8, printable, require_utf8
from sessions_app.git.worktree_list import ListedWorktree, list_worktrees


@dataclass(frozen=True)
class WorktreeInfo:
    path: str
    branch: str  # empty when detached, and for a plain folder
    missing: bool


@dataclass(frozen=True)
class RepositoryInfo:
    path: str
    name: str
    kind: Literal["git", "bare", "folder"]
    worktrees: list[WorktreeInfo]
    suggestion: Suggestion = field(default_factory=Suggestion, compare=False)


def inspect(typed_path: str) -> RepositoryInfo:
    folder = find_folder(typed_path)
    try:
        main, *linked = list_worktrees(folder)
    except GitError as error:
        if error.code != "not_a_repository":
            raise
        only = WorktreeInfo(str(folder), branch="", missing=False)
        return RepositoryInfo(str(folder), repository_name(folder), "folder", [only])

    checkout = _main_checkout(folder, main)
    path = checkout or main.path
    require_utf8(str(path))
    worktrees = [WorktreeInfo(str(path), printable(main.branch), missing=False)] if checkout else []
    worktrees += [
        WorktreeInfo(str(worktree.path), printable(worktree.branch), worktree.missing)
        for worktree in linked
        if is_utf8(str(worktree.path)) and not worktree.temporary
    ]
    return RepositoryInfo(
        path=str(path),
        name=repository_name(path),
        kind="git" if checkout else "bare",
        worktrees=worktrees,
        suggestion=suggest(path),
    )


def linked_git_folder(worktree: Path) -> Path | None:
    """Where git keeps a linked worktree's index. None for any other kind of folder."""
    if not (worktree / ".git").is_file():
        return None
    try:
        own = Path(git_line(worktree, "rev-parse", "--absolute-git-dir"))
    except GitError:
        return None
    return own if own.parent.name == "worktrees" else None  # a submodule's has a file too


def repository_name(path: Path) -> str:
    if path.name == ".bare":  # a bare repository kept beside its worktrees
        path = path.parent
    return path.name.removesuffix(".git") or "root"


def _main_checkout(folder: Path, main: ListedWorktree) -> Path | None:
    if main.bare:
        return None
    if not main.missing:
        return main.path
    # Where the git folder is kept apart, as a submodule's is, git lists that in its place.
    if configured := git_line(main.path, "config", "--default=", "core.worktree"):
        return (main.path / configured).resolve()
    in_main = Path(git_line(folder, "rev-parse", "--absolute-git-dir")) == main.path
    if in_main and git_line(folder, "rev-parse", "--is-inside-work-tree") == "true":
        return Path(git_line(folder, "rev-parse", "--show-toplevel"))
    return None
