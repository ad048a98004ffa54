"""Going on with a job whose worker was killed.

Its git is ended a moment later, at any step and perhaps with its locks in place. Or it runs on,
where its environment cannot be read.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from sessions_app.git.checkout import common_git_folder, file_stamp, git_folder
from sessions_app.git.command import WRITE_SECONDS, job_setting, run_git
from sessions_app.git.refs import find_commit

LOCK_FREE_WITHIN = 60  # seconds
OWN_LOCKS = ("index.lock", "next-index-*.lock", "*HEAD.lock", "MERGE_*.lock", "AUTO_MERGE.lock")


def earlier_git_runs() -> bool:
    """One that this job has started, and that is not past its time."""
    for process in _gits():
        with suppress(psutil.Error):
            is_ours = job_setting() in process.cmdline()
            if is_ours and time.time() < process.create_time() + WRITE_SECONDS:
                return True
    return False


def remove_stale_locks(checkout: str | Path, branch: str) -> None:
    """They are stale only if no git at all runs there, since they may be the user's."""
    own, deadline = git_folder(checkout), time.monotonic() + LOCK_FREE_WITHIN
    locks = [lock for pattern in OWN_LOCKS for lock in own.glob(pattern)]
    locks.append(Path(common_git_folder(str(checkout)), f"refs/heads/{branch}.lock"))
    stamps = {lock: stamp for lock in locks if (stamp := file_stamp(lock))}
    while stamps and time.monotonic() < deadline:
        time.sleep(0.2)  # a git in another folder may hold the branch's for a moment
        stamps = {lock: stamp for lock, stamp in stamps.items() if file_stamp(lock) == stamp}
        if not _git_runs_in(Path(checkout).resolve()):
            for lock in stamps:
                lock.unlink(missing_ok=True)
            return


def recover_commit(worktree: str, old: str) -> None:
    """Of all the work. Git moves the branch first, and the index would then seem to undo it."""
    if find_commit(worktree, "HEAD") != old:
        run_git(worktree, "reset", "--quiet", write=True)


def _git_runs_in(folder: Path) -> bool:
    for process in _gits():
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder):
                return True
    return False


def _gits() -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).name() == "git":
                yield process
