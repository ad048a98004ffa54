"""Committing chosen files."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.changes import ChangedFile, chosen_files
from sessions_app.git.checkout import empty_tree, require_branch
from sessions_app.git.command import git_fields, git_line, nul_ended, run_git
from sessions_app.git.encryption import require_encryption
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping.hooks import require_hooks
from sessions_app.git.trees import Entry, index_info, scratch_index

FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def commit(
    worktree: str, branch: str, message: str, names: list[str] | None, stop: Stop | None = None
) -> str:
    """Whatever else is staged stays staged. Returns the commit's id."""
    require_branch(worktree, branch)
    files = chosen_files(worktree, names)
    if not files:
        raise GitError("nothing_to_commit", _("There is nothing to commit."))
    chosen = set(_paths(files))
    kept = [file for file in files if file.status != "deleted"]
    present = {file.path for file in kept if not file.staged_only}
    as_staged = [Entry(f.path, f.new_mode, f.new_blob) for f in kept if f.staged_only]
    gone = chosen - {file.path for file in kept}
    require_hooks(worktree)
    require_encryption(worktree, present)
    before = find_commit(worktree, "HEAD") or empty_tree(worktree)
    staged = _differing(worktree, "diff-index", "--cached", before)
    ready = (staged & present) - _differing(worktree, "diff-files") if staged else set()
    untracked = present - set(git_fields(worktree, "ls-files", "-z"))
    try:
        if untracked:
            adding = ("add", "--intent-to-add", *FROM_STDIN)
            run_git(worktree, *adding, stdin=_literally(untracked), write=True)
        _commit(worktree, message, present, gone, as_staged, stop)
    except GitError as error:
        # Once the commit is made, there is only the post-commit hook left to stop.
        if error.code == "git_failed" or find_commit(worktree, "HEAD") in (before, None):
            with suppress(GitError):
                _unstage(worktree, untracked)
                # What was staged as it stood on disk still is, if a hook has rewritten it.
                restaging = ("update-index", "-q", "--refresh", "-z", "--stdin")
                run_git(worktree, *restaging, stdin=nul_ended(ready), write=True)
            raise
    made = git_line(worktree, "rev-parse", "HEAD")
    # The hooks staged their changes in an index that git has since thrown away.
    by_hooks = _differing(worktree, "diff-tree", "-r", before, made) - staged
    if behind := (chosen | by_hooks) & _differing(worktree, "diff-index", "--cached", made):
        run_git(worktree, "reset", "--quiet", *FROM_STDIN, stdin=_literally(behind), write=True)
    return made


def _commit(
    worktree: str,
    message: str,
    present: set[str],
    gone: set[str],
    as_staged: list[Entry],
    stop: Stop | None,
) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as words, scratch_index() as index:
        words.write(message)
        words.flush()
        # Any other cleanup could take a line such as "#12 is fixed" for a comment.
        committing = ("commit", "--cleanup=whitespace", f"--file={words.name}")
        if as_staged or any(os.path.lexists(Path(worktree, path)) for path in gone):
            # `--only` takes each file from the disk, even one that is to leave git and stay there.
            adding = ("update-index", "-z", "--add", "--replace", "--stdin")
            run_git(
                worktree, "read-tree", find_commit(worktree, "HEAD") or "--empty", variables=index
            )
            _unstage(worktree, gone, index)
            entries = index_info(as_staged)
            run_git(worktree, "update-index", "-z", "--index-info", stdin=entries, variables=index)
            run_git(worktree, *adding, stdin=nul_ended(present), variables=index, write=True)
            run_git(worktree, *committing, variables=index, write=True, stop=stop)
        else:
            only, chosen = ("--only", *FROM_STDIN), _literally(present | gone)
            run_git(worktree, *committing, *only, stdin=chosen, write=True, stop=stop)


def _differing(worktree: str, command: str, *arguments: str) -> set[str]:
    return set(git_fields(worktree, command, "-z", "--name-only", *arguments, "--", write=True))


def _unstage(worktree: str, paths: Iterable[str], index: dict[str, str] | None = None) -> None:
    if given := nul_ended(paths):
        removing = ("update-index", "-z", "--force-remove", "--stdin")
        run_git(worktree, *removing, stdin=given, variables=index, write=True)


def _paths(files: list[ChangedFile]) -> list[str]:
    return [path for file in files for path in (file.old_path, file.path) if path]


def _literally(paths: Iterable[str]) -> str:
    return nul_ended(f":(literal){path}" for path in paths)
