"""Remembering what a squash took from a branch, since git's history does not.

Without that, the branch's commits would be offered again, its next edits would conflict with its
own squash, and undoing one of them in the branch would never reach the base. The note is among the
branch's settings, so git renames and deletes it with the branch.
"""

import time
from contextlib import suppress

from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit, merge_base, setting

SETTINGS_FREE_WITHIN = 3  # seconds; making or deleting any branch may lock them, and git won't wait


def remember_squash(folder: str, branch: str, tip: str, squash: str) -> None:
    deadline = time.monotonic() + SETTINGS_FREE_WITHIN
    while time.monotonic() < deadline:
        with suppress(GitError):  # the squash itself is made, and must not be reported as failed
            run_git(folder, "config", _key(branch), f"{tip} {squash}")
            return
        time.sleep(0.05)


def squashed_up_to(folder: str, branch: str, head: str, base_tip: str) -> str:
    """The last commit of the branch, now at `head`, that the base has as a squash; or nothing."""
    tip, _, squash = setting(folder, _key(branch)).partition(" ")
    return (
        tip if squash and contains(folder, head, tip) and contains(folder, base_tip, squash) else ""
    )


def contains(folder: str, tip: str, commit: str) -> bool:
    return find_commit(folder, commit) == commit and merge_base(folder, tip, commit) == commit


def _key(branch: str) -> str:
    return f"branch.{branch}.orcaSquashed"
