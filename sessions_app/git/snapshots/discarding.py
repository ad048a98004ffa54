"""Putting chosen files back to the last commit, on disk and in the index."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.changes import chosen_files
from sessions_app.git.checkout import require_branch
from sessions_app.git.command import nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots import moving, taking_back
from sessions_app.git.snapshots.restoring import delete_files, in_the_way
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.snapshots.taking_back import Step, Wish
from sessions_app.git.trees import shown_name, some_of


@dataclass(frozen=True)
class Discarded:
    snapshot: str  # the moment before
    after: str
    paths: list[str]  # all that were touched

    @property
    def undo(self) -> Wish:
        return Wish([Step(self.snapshot, self.after, is_turn=False)], only=self.paths)


def discard(snapshots: Snapshots, branch: str, names: list[str]) -> Discarded:
    worktree = snapshots.worktree
    require_branch(worktree, branch)
    files = chosen_files(worktree, names)
    if nested := [file.path for file in files if file.kind == "repository"]:
        raise GitError(
            "nested_repository",
            _("A snapshot cannot hold the repository %(names)s, so Orca leaves it alone.")
            % {"names": some_of(nested)},
        )
    paths = [path for file in files for path in (file.old_path, file.path) if path]
    touched = {*paths, *in_the_way(Path(worktree), paths)}
    safety, shown = snapshots.take("safety", touched).moment, sorted(map(shown_name, touched))
    new = [file.path for file in files if file.status in ("added", "renamed")]
    old = [file.old_path or file.path for file in files if file.status != "added"]
    try:
        if new:  # first, so that an index that is locked stops it before any file goes
            unstaging = ("update-index", "-z", "--force-remove", "--stdin")
            run_git(worktree, *unstaging, stdin=nul_ended(new))
            delete_files(Path(worktree), new)
        if old:
            restoring = ("restore", "--source=HEAD", "--staged", "--worktree")
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            given = nul_ended(f":(literal){path}" for path in old)
            run_git(worktree, *restoring, *from_stdin, stdin=given, write=True)
    except (GitError, OSError):
        # Git deletes a file before it runs the filter that may fail to write it again.
        with suppress(GitError, OSError):
            plan = taking_back.plan(snapshots, Discarded(safety, "", shown).undo)
            moving.move(snapshots, *moving.keep_both(snapshots, plan.snapshot.moment, plan.target))
        raise
    after = ""
    with suppress(GitError, OSError):  # an undo can do without it
        after = snapshots.take("safety").moment
    return Discarded(safety, after, shown)
