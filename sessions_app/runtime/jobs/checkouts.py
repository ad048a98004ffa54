"""Making the worktrees and clones that users have asked for."""

import threading

from django.db import transaction

from orca_web.platform.database import give_back_connection
from sessions_app.actions import jobs
from sessions_app.actions.worktrees.repositories import store_repository
from sessions_app.git import cloning
from sessions_app.git.worktrees.creating import WorktreePlan, create_worktree, plan_afresh
from sessions_app.models import Worktree
from sessions_app.models.choices import move_rows
from sessions_app.rules.worktrees import WorktreeMove
from sessions_app.runtime.jobs.remotes import fetch_briefly
from sessions_app.runtime.jobs.work import Work

_room = threading.Semaphore(2)  # more at once would only share the same disk
_naming = threading.Lock()  # or two could take the same free name


def check_out(work: Work) -> None:
    worktree = work.worktree
    # A job that an earlier release queued has no arguments.
    if work.job.arguments and not work.job.result:
        fetch_briefly(work, worktree.repository)
        _plan_afresh(work)
    give_back_connection()
    with _room:
        plan = WorktreePlan(worktree.path, worktree.branch, worktree.start)
        create_worktree(worktree.repository.path, plan, work.job.arguments.get("source", ""))
    with transaction.atomic():
        move_rows(Worktree.objects.filter(id=worktree.id), WorktreeMove.CHECK_OUT)
        jobs.finish(work.job)


def _plan_afresh(work: Work) -> None:
    """Only once, since a second try must find the same plan."""
    worktree, repository = work.worktree, work.worktree.repository
    plan = WorktreePlan(worktree.path, worktree.branch, worktree.start, worktree.base)
    unbuilt = repository.worktrees.filter(state=Worktree.State.CREATING).exclude(id=worktree.id)
    with _naming:
        taken = set(unbuilt.values_list("branch", flat=True))
        wish = {name: work[name] for name in ("name", "base", "made_up")}
        plan = plan_afresh(repository.path, plan, taken, **wish)
        worktree.branch, worktree.start = plan.branch, plan.start
        with transaction.atomic():
            worktree.save(update_fields=["branch", "start"])
            jobs.note(work.job, planned=True)


def clone(work: Work) -> None:
    made = cloning.clone(work["url"], work["path"], work.job.id.hex, work.is_cancelled)
    with transaction.atomic():
        jobs.finish(work.job, repository=str(store_repository(work.job.host, made).id))
