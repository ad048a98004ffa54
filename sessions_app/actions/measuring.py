"""Keeping each worktree's branch and count of changed lines up to date, for the sidebar."""

from functools import partial

from django.db import transaction

from sessions_app import bells
from sessions_app.models import Worktree


def measure_soon(worktree: Worktree) -> None:
    if worktree.repository.kind != "folder":
        host_id = worktree.repository.host_id
        transaction.on_commit(partial(bells.send_task, host_id, "measure", str(worktree.id)))


def store_measure(worktree: Worktree, branch: str, added: int, removed: int) -> None:
    measure = {"branch": branch, "lines_added": added, "lines_removed": removed}
    if Worktree.objects.filter(id=worktree.id).exclude(**measure).update(**measure):
        bells.feed_changed()
