"""A merge that is carried out in a worktree, so that someone can resolve its conflicts there."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.browsing.paths import content_of
from sessions_app.git.checkout import git_folder, operation_under_way
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.encryption import require_encryption
from sessions_app.git.errors import GitError
from sessions_app.git.placeholders import make_way
from sessions_app.git.refs import current_branch, find_commit
from sessions_app.git.shipping.hooks import require_hooks
from sessions_app.git.shipping.merging import as_if_merged
from sessions_app.git.shipping.squashes import contains, squashed_up_to
from sessions_app.git.trees import shown_name, some_of

MARKER = re.compile(rb"^(?:<{7,}|>{7,}) ", re.MULTILINE)
LARGEST_MERGED = 2**30  # bytes; git puts no markers in a larger file


def begin_merge(worktree: str, commit: str, message: str) -> None:
    """One with no conflict is committed at once."""
    require_hooks(worktree)
    squashed = squashed_up_to(worktree, current_branch(worktree), "HEAD", commit)
    make_way(Path(worktree), commit)
    plainly = ("--no-squash", "--no-edit", "--no-autostash", "--no-overwrite-ignore")
    merging = ("merge", "--quiet", *plainly, f"--message={message}")
    try:
        if squashed and not contains(worktree, "HEAD", commit):
            _merge_after_squash(worktree, merging, commit, squashed)
        else:
            run_git(worktree, *merging, "--ff", "--commit", names=[commit], write=True)
    except GitError:
        if not unmerged(worktree):
            with suppress(GitError):  # a hook has refused, and its reason is the one to show
                abort_merge(worktree)
            raise


def _merge_after_squash(worktree: str, merging: Sequence[str], commit: str, squashed: str) -> None:
    """Git alone would meet the branch's own squash, and bring back what it has undone since."""
    stand_in = as_if_merged(worktree, commit, squashed)
    merge_head = git_folder(worktree) / "MERGE_HEAD"
    try:
        run_git(worktree, *merging, "--no-ff", "--no-commit", names=[stand_in], write=True)
    finally:
        if find_commit(worktree, "MERGE_HEAD") == stand_in:
            merge_head.write_text(f"{commit}\n")  # so that the stand-in is in no history
    finish_merge(worktree)


def unmerged(worktree: str) -> list[str]:
    listing = git_fields(worktree, "ls-files", "-z", "--unmerged")
    return list(dict.fromkeys(line.partition("\t")[2] for line in listing))


def unresolved(worktree: str, also: Collection[str] = ()) -> list[str]:
    """Those with markers left, and those that no one has touched, as a binary file has none.

    `also` are files that may have been staged or committed with their markers.
    """
    waiting, left = unmerged(worktree), []
    for name in dict.fromkeys([*waiting, *sorted(also)]):
        file = Path(worktree, name)
        with suppress(FileNotFoundError):  # deleting a file resolves it
            written_at = file.lstat().st_mtime_ns
            has_marker = MARKER.search(content_of(worktree, name, LARGEST_MERGED))
            if has_marker or (name in waiting and written_at <= _begun_at(worktree)):
                left.append(shown_name(name))
    return list(dict.fromkeys(left))


def with_markers(worktree: str, commit: str, paths: Collection[str]) -> set[str]:
    """Those that have such lines in that commit, as a page about merging may."""
    texts = {p: run_git(worktree, "cat-file", "--batch", stdin=f"{commit}:{p}\n") for p in paths}
    return {path for path, text in texts.items() if MARKER.search(os.fsencode(text))}


def finish_merge(worktree: str) -> None:
    """Commits the merge with its resolved files. Any other edit stays uncommitted."""
    _require_merge(worktree)
    if left := unresolved(worktree):
        raise GitError(
            "conflict",
            _("The conflict in %(names)s is not resolved yet.") % {"names": some_of(left)},
        )
    resolved = unmerged(worktree)
    require_hooks(worktree)
    require_encryption(worktree, set(resolved))
    staging = ("update-index", "-z", "--add", "--remove", "--stdin")
    run_git(worktree, *staging, stdin=nul_ended(resolved), write=True)
    run_git(worktree, "commit", "--quiet", "--no-edit", "--cleanup=strip", write=True)


def abort_merge(worktree: str) -> None:
    _require_merge(worktree)
    run_git(worktree, "merge", "--abort", write=True)


def _require_merge(worktree: str) -> None:
    if operation_under_way(worktree) != "merge":
        raise GitError("no_merge", _("No merge is under way here any more."))


def _begun_at(worktree: str) -> int:
    """Git writes this after the files."""
    return (git_folder(worktree) / "MERGE_HEAD").stat().st_mtime_ns
