"""Showing what is being done to a worktree, and what can still be undone."""

from collections import defaultdict
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from orca_web.queries import Compiled
from sessions_app.actions import jobs
from sessions_app.git.trees import some_of
from sessions_app.models import Worktree, WorktreeJob
from sessions_app.rules.jobs import JobKind, JobState

UNDO_OFFERED_FOR, OUTCOME_SHOWN_FOR = timedelta(days=7), timedelta(hours=1)
MOST_UNDOS = 50
UNDOABLE = (JobKind.DISCARD, JobKind.RESTORE)


@require_safe
@never_cache
def progress(request: HttpRequest, job_id: UUID) -> HttpResponse:
    """For the dialog that is waiting for the job."""
    job = jobs.find_job(job_id)
    return render(request, "changes/progress.html", _line(job) if job.is_open else {})


def for_panel(worktree: Worktree) -> dict[str, Any]:
    now = timezone.now()
    newest_first = worktree.jobs.defer("output").order_by("-created_at")
    undoable = newest_first.filter(kind__in=UNDOABLE, state=JobState.DONE, undone_by=None)
    undoable = undoable.filter(ended_at__gt=now - UNDO_OFFERED_FOR)
    # A removal frees the snapshots.
    if removal := newest_first.filter(kind=JobKind.REMOVE, state=JobState.DONE).first():
        undoable = undoable.filter(created_at__gt=removal.created_at)
    # Its dialog may have been closed before it ended. A setup command has a card of its own.
    last = newest_first.filter(ended_at__gt=now - OUTCOME_SHOWN_FOR).first()
    failed = last and last.error and last.kind != JobKind.SETUP and not last.cancelled
    return {
        "open_jobs": [_line(job) for job in newest_first.open().reverse()],
        "failed_job": {"job": last, "what": _describe(last)} if last and failed else None,
        "pull_request": last and last.result.get("url", "").startswith("https://") and last,
        "warning": last.result.get("warning") if last else "",
        "undoable": [(job, _paths(job)) for job in undoable[:MOST_UNDOS]],
    }


def for_sidebar() -> dict[UUID, list[str]]:
    """A word for each open job of each worktree, the running one first."""
    words = {
        JobKind.SETUP: _("setting up…"),
        JobKind.COMMIT: _("committing…"),
        JobKind.UPDATE: _("updating…"),
        JobKind.MERGE: _("merging…"),
        JobKind.PUSH: _("pushing…"),
        JobKind.PULL_REQUEST: _("pushing…"),
        JobKind.REMOVE: _("removing…"),
    }
    found = defaultdict(list)
    for worktree_id, kind, state in _open_jobs():
        running = state == JobState.RUNNING
        found[worktree_id].append(words.get(kind, _("busy…")) if running else _("waiting…"))
    return found


@Compiled
def _open_jobs() -> QuerySet[WorktreeJob, Any]:
    return WorktreeJob.objects.open().order_by("state").values_list("worktree", "kind", "state")


def _line(job: WorktreeJob) -> dict[str, Any]:
    waiting = job.state == JobState.WAITING
    ahead = jobs.jobs_ahead_of(job) if waiting else []
    behind = _describe(ahead[0]) if ahead else ""
    return {"job": job, "what": _describe(job), "waiting": waiting, "behind": behind}


def _describe(job: WorktreeJob) -> str:
    words = {
        JobKind.SETUP: _("Set up %(name)s"),
        JobKind.COMMIT: _("Commit to %(branch)s"),
        JobKind.DISCARD: _("Discard %(paths)s"),
        JobKind.RESTORE: _("Bring back %(paths)s"),
        JobKind.UPDATE: _("Update %(branch)s from %(base)s"),
        JobKind.MERGE: _("Merge %(branch)s into %(base)s"),
        JobKind.PUSH: _("Push %(branch)s"),
        JobKind.PULL_REQUEST: _("Open a pull request for %(branch)s"),
        JobKind.REMOVE: _("Remove %(name)s"),
        JobKind.RECREATE: _("Recreate %(name)s"),
        JobKind.REWIND: _("Rewind in %(name)s"),
        JobKind.FORK: _("Fork a chat"),
        JobKind.IMPORT: _("Import a conversation"),
    }[JobKind(job.kind)]
    return words % {**job.arguments, "name": job.worktree, "paths": _paths(job)}


def _paths(job: WorktreeJob) -> str:
    return some_of(job.arguments.get("paths") or (), 3)
