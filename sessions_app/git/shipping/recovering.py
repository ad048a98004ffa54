"""Going on with a job whose worker was killed.

Git outlives a worker, and finishes by itself. If the machine went down, it has died half-way.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from sessions_app.git.checkout import git_folder
from sessions_app.git.command import WRITE_SECONDS, job_setting

LOCK_FREE_WITHIN = 60  # seconds


def earlier_git_runs() -> bool:
    """One that this job has started, and that is not past its time."""
    for process in _gits():
        with suppress(psutil.Error):
            is_ours = job_setting() in process.cmdline()
            if is_ours and time.time() < process.create_time() + WRITE_SECONDS:
                return True
    return False


def remove_stale_lock(checkout: str | Path) -> None:
    """It is stale only if no git at all runs there, since it may be the user's."""
    lock, deadline = git_folder(checkout) / "index.lock", time.monotonic() + LOCK_FREE_WITHIN
    while lock.exists() and time.monotonic() < deadline:
        if not _git_runs_in(Path(checkout).resolve()):
            lock.unlink(missing_ok=True)
        time.sleep(0.1)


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
