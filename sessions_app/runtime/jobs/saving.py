"""Saving a file that the user has edited."""

from contextlib import suppress

from sessions_app.actions import jobs
from sessions_app.actions.worktrees.saving import finish_save
from sessions_app.git.browsing.reading import read_text
from sessions_app.git.browsing.saving import save_text
from sessions_app.git.errors import GitError
from sessions_app.runtime.jobs.work import Work


def save(work: Work) -> None:
    if not _is_written(work):
        save_text(
            work.worktree.path,
            work["path"],
            work["text"],
            work["version"],
            mark=work.job.id.hex,
            note=lambda version: jobs.note(work.job, version=version),
        )
    finish_save(work.job)


def _is_written(work: Work) -> bool:
    """By an earlier try, which was cut off before it could say so."""
    with suppress(GitError):
        if version := work.job.result.get("version"):
            return bool(read_text(work.worktree.path, work["path"]).version == version)
    return False
