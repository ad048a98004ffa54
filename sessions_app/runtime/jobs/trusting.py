"""Telling git that a worktree is trusted again, so that its hooks run outside the sandbox."""

from sessions_app.git.untrusted import is_untrusted, note_trusted, note_untrusted
from sessions_app.models import Worktree
from sessions_app.runtime.jobs.work import Work


def unmark(work: Work) -> None:
    trusted = Worktree.objects.filter(
        id=work.worktree.id, sandboxed=False, repository__sandbox_required=False
    )
    if is_untrusted(folder := work.worktree.path) and trusted.exists():
        note_trusted(folder)
        if not trusted.exists():  # a sandbox has just started, and found the mark there
            note_untrusted(folder)
