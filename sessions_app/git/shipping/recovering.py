"""Going on in a checkout where a worker was killed."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

from sessions_app.git.checkout import git_folder

EARLIER_GIT_ENDS_WITHIN = 60  # seconds


def wait_for_earlier_git(checkout: str | Path) -> None:
    """Git outlives a worker, and finishes by itself. If it died too, its lock is stale."""
    deadline, folder = time.monotonic() + EARLIER_GIT_ENDS_WITHIN, Path(checkout).resolve()
    while _git_runs_in(folder):
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
    (git_folder(checkout) / "index.lock").unlink(missing_ok=True)


def _git_runs_in(folder: Path) -> bool:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "git" and Path(process.cwd()).is_relative_to(folder):
                return True
    return False
