"""Committing and discarding chosen files."""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sessions_app.git.changes import ChangedFile, chosen_files
from sessions_app.git.checkout import require_branch
from sessions_app.git.command import GitError, git_fields, git_line, nul_ended, run_git
from sessions_app.git.restoring import delete_files, save_before_writing
from sessions_app.git.snapshots import Snapshots
from sessions_app.git.trees import shown_name, some_of

FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def commit(worktree: str, branch: str, message: str, names: list[str] | None) -> str:
    """Whatever else is staged stays staged. Returns the commit's id."""
    require_branch(worktree, branch)
    files = chosen_files(worktree, names)
    if not files:
        raise GitError("nothing_to_commit", "There is nothing to commit.")
    present = {file.path for file in files if file.status != "deleted"}
    untracked = present - set(git_fields(worktree, "ls-files", "-z"))
    try:
        if untracked:
            adding = ("add", "--intent-to-add", *FROM_STDIN)
            run_git(worktree, *adding, stdin=_literally(untracked), write=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as words:
            words.write(message)
            words.flush()
            # Any other cleanup could take a line such as "#12 is fixed" for a comment.
            committing = ("commit", "--only", "--cleanup=whitespace", f"--file={words.name}")
            run_git(worktree, *committing, *FROM_STDIN, stdin=_literally(_paths(files)), write=True)
    except GitError:
        with suppress(GitError):
            _unstage(worktree, untracked)
        raise
    return git_line(worktree, "rev-parse", "HEAD")


def discard(snapshots: Snapshots, branch: str, names: list[str]) -> tuple[str, list[str]]:
    """Returns the snapshot that brings them back, and the paths that were touched."""
    worktree = snapshots.worktree
    require_branch(worktree, branch)
    files = chosen_files(worktree, names)
    if nested := [file.path for file in files if file.kind == "repository"]:
        raise GitError(
            "nested_repository",
            f"A snapshot cannot hold the repository {some_of(nested)}, so Orca leaves it alone.",
        )
    safety = save_before_writing(snapshots, _paths(files))
    new = [file.path for file in files if file.status in ("added", "renamed")]
    _unstage(worktree, new)
    delete_files(Path(worktree), new)
    if old := [file.old_path or file.path for file in files if file.status != "added"]:
        restoring = ("restore", "--source=HEAD", "--staged", "--worktree", *FROM_STDIN)
        run_git(worktree, *restoring, stdin=_literally(old), write=True)
    return safety.tree, [shown_name(path) for path in _paths(files)]


def _unstage(worktree: str, paths: Iterable[str]) -> None:
    if given := nul_ended(paths):
        run_git(worktree, "update-index", "-z", "--force-remove", "--stdin", stdin=given)


def _paths(files: list[ChangedFile]) -> list[str]:
    return [path for file in files for path in (file.old_path, file.path) if path]


def _literally(paths: Iterable[str]) -> str:
    return nul_ended(f":(literal){path}" for path in paths)
