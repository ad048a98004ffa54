"""Showing what is being done to a worktree, and what can still be undone."""

from collections import defaultdict
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from orca_web.platform.translating import translated
from sessions_app import job_kinds
from sessions_app.access import Need, requires
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import jobs_ahead_of
from sessions_app.git.trees import some_of
from sessions_app.models import HostJob, Worktree
from sessions_app.rules.jobs import HostJobState

UNDO_OFFERED_FOR, OUTCOME_SHOWN_FOR = timedelta(days=7), timedelta(hours=1)
MOST_UNDOS = 50
UNDOABLE = (job_kinds.DISCARD, job_kinds.RESTORE)


@require_safe
@requires(Need.VIEW)
def progress(request: HttpRequest, job_id: UUID) -> HttpResponse:
    """For the dialog that is waiting for the job."""
    job = jobs.find_job(job_id)
    return render(request, "changes/progress.html", _line(job) if job.is_open else {})


def for_panel(worktree: Worktree) -> dict[str, Any]:
    now = timezone.now()
    newest_first = worktree.jobs.listed().defer("output").order_by("-created_at")
    undoable = newest_first.filter(kind__in=UNDOABLE, state=HostJobState.DONE, undone_by=None)
    undoable = undoable.filter(ended_at__gt=now - UNDO_OFFERED_FOR)
    # A removal frees the snapshots.
    if removal := newest_first.filter(kind=job_kinds.REMOVE, state=HostJobState.DONE).first():
        undoable = undoable.filter(created_at__gt=removal.created_at)
    # Its dialog may have been closed before it ended. A setup command has a card of its own.
    last = newest_first.filter(ended_at__gt=now - OUTCOME_SHOWN_FOR).first()
    failed = last and last.error and last.kind != job_kinds.SETUP and not last.cancelled
    return {
        "open_jobs": [_line(job) for job in newest_first.open().reverse()],
        "failed_job": {"job": last, "what": _describe(last)} if last and failed else None,
        "warning": last.result.get("warning") if last else "",
        "undoable": [(job, _paths(job)) for job in undoable[:MOST_UNDOS]],
    }


def for_sidebar() -> dict[UUID | None, list[str]]:
    """A word for each open job of each worktree, the running one first."""
    found = defaultdict(list)
    for job in HostJob.objects.open().listed().order_by("state").only("worktree", "kind", "state"):
        running = job.state == HostJobState.RUNNING
        found[job.worktree_id].append(
            (translated(job.traits.doing) or _("busy…")) if running else _("waiting…")
        )
    return found


def _line(job: HostJob) -> dict[str, Any]:
    waiting = job.state == HostJobState.WAITING
    ahead = jobs_ahead_of(job) if waiting else []
    behind = _describe(ahead[0]) if ahead else ""
    return {"job": job, "what": _describe(job), "waiting": waiting, "behind": behind}


def _describe(job: HostJob) -> str:
    return _(job.traits.label) % {**job.arguments, "name": job.worktree, "paths": _paths(job)}


def _paths(job: HostJob) -> str:
    return some_of(job.arguments.get("paths") or (), 3)
