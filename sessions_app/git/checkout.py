"""What a checkout is in the middle of, and whether it is still on the branch that was meant."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import git_fields, git_line, nul_ended
from sessions_app.git.errors import GitError
from sessions_app.git.refs import current_branch
from sessions_app.git.typed_paths import printable
from sessions_app.git.untrusted import git_folder as git_folder
from sessions_app.git.untrusted import is_untrusted

UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
UNDER_WAY_INSIDE = "orca-under-way"  # it names what only a sandbox's git folder would show


def common_git_folder(folder: str) -> str:
    return git_line(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")


def file_stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_ino, status.st_mtime_ns, status.st_size]


def checkout_stamp(worktree: str, *, is_git: bool) -> list[list[int]] | None:
    """Changes with a commit or a change of branch. None if the worktree is missing."""
    if not is_git:
        return [] if Path(worktree).is_dir() else None
    try:
        own = git_folder(worktree)
    except OSError:
        return None
    stamps = [file_stamp(own / name) for name in ("HEAD", "index", "logs/HEAD")]
    return stamps if stamps[0] else None


def base_stamp(common: Path, base: str) -> list[list[int]]:
    """Changes when the branch moves, here or on a remote. `common` is the shared git folder."""
    with suppress(OSError):  # with none of its own, a worktree goes by the repository's branch
        base = base or os.fsdecode((common / "HEAD").read_bytes()).strip().split("/", 2)[-1]
    places = ["HEAD", "packed-refs", "reftable/tables.list", f"refs/heads/{base}"]
    upstreams = sorted(remote / base for remote in common.glob("refs/remotes/*"))
    return [*(file_stamp(common / place) for place in places), *map(file_stamp, upstreams)]


def operation_under_way(worktree: str | Path) -> str:
    own = git_folder(worktree)
    if found := next((name for file, name in UNDER_WAY.items() if (own / file).exists()), ""):
        return found
    with suppress(FileNotFoundError):
        if is_untrusted(worktree):
            return f"{(own / UNDER_WAY_INSIDE).read_text()} in the sandbox"
    return ""


def branch_being_rebased(worktree: Path) -> str:
    for name in git_folder(worktree).glob("rebase-*/head-name"):
        return os.fsdecode(name.read_bytes()).strip().removeprefix("refs/heads/")
    return ""


def require_branch(worktree: str | Path, expected: str) -> None:
    if operation := operation_under_way(worktree):
        raise GitError(
            "operation_under_way",
            _("A %(operation)s is under way in %(worktree)s. Finish or abort it first.")
            % {"operation": operation, "worktree": worktree},
        )
    found = current_branch(worktree)
    if not found:
        raise GitError(
            "detached_head",
            _("%(worktree)s is on no branch. Check one out first.") % {"worktree": worktree},
        )
    if found != expected:
        raise GitError(
            "branch_changed",
            _("%(worktree)s is now on “%(found)s”, not “%(expected)s”. Nothing was changed.")
            % {"worktree": worktree, "found": printable(found), "expected": expected},
        )


def empty_tree(folder: str | Path) -> str:
    return git_line(folder, "hash-object", "-t", "tree", "--stdin")


def filters_of(worktree: str, paths: Iterable[str]) -> dict[str, str]:
    """Of those that have one."""
    given = nul_ended(paths)
    asking = ("check-attr", "-z", "--stdin", "filter")
    found = git_fields(worktree, *asking, stdin=given) if given else []
    pairs = zip(found[::3], found[2::3], strict=True)
    return {path: name for path, name in pairs if name not in ("unspecified", "unset")}


def not_checked_out(worktree: str) -> set[str]:
    """The files that a sparse checkout leaves off the disk."""
    tagged = git_fields(worktree, "ls-files", "-z", "-t")
    skipped = (entry[2:] for entry in tagged if entry.startswith("S"))
    return {path for path in skipped if not os.path.lexists(f"{worktree}/{path}")}
