"""Making the worktrees and clones that users have asked for."""

import threading

from django.db import transaction

from orca_web.platform.database import give_back_connection
from sessions_app.actions import jobs
from sessions_app.actions.worktrees.repositories import store_repository
from sessions_app.git import cloning
from sessions_app.git.worktrees.creating import WorktreePlan, create_worktree
from sessions_app.models import Worktree
from sessions_app.models.choices import move_rows
from sessions_app.rules.worktrees import WorktreeMove
from sessions_app.runtime.jobs.work import Work

_room = threading.Semaphore(2)  # more at once would only share the same disk


def check_out(work: Work) -> None:
    worktree = work.worktree
    give_back_connection()
    with _room:
        plan = WorktreePlan(worktree.path, worktree.branch, worktree.start)
        create_worktree(worktree.repository.path, plan)
    with transaction.atomic():
        move_rows(Worktree.objects.filter(id=worktree.id), WorktreeMove.CHECK_OUT)
        jobs.finish(work.job)


def clone(work: Work) -> None:
    made = cloning.clone(work["url"], work["path"], work.job.id.hex, work.is_cancelled)
    with transaction.atomic():
        jobs.finish(work.job, repository=str(store_repository(work.job.host, made).id))
