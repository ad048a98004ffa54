"""Starting an automation's runs.

Its `next_run_at` always has a host job. A run, its work and the move to the next time are one
transaction, so a job that is repeated, or is out of date, finds another time and does nothing.
"""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, takewhile
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.access import Access
from sessions_app.actions.alerts import alert
from sessions_app.actions.automations.tidying import tidy_soon
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.starting import Place, new_work
from sessions_app.models import Automation, AutomationRun, HostJob, Operation, Role
from sessions_app.models.automations import RunOutcome
from sessions_app.queries.automations import (
    RunAnswer,
    find_automation,
    is_running,
    serialize_automation,
    serialize_run,
)
from sessions_app.queries.budgets import spent_today
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Forbidden, Refusal, Unavailable
from sessions_app.rules.schedules import times_after
from sessions_app.rules.worktrees import WhenDone

logger = logging.getLogger(__name__)

KEPT_RUNS, MOST_COUNTED = 200, 10_000
AFTER_AN_OUTAGE = timedelta(seconds=10)


class _Overtaken(Exception):
    """The automation has been changed, paused or deleted since it was read."""


class _NotNow(Refusal):
    """Nothing is wrong with the automation, so the run is only skipped."""


def plan(automation: Automation, *, paused: bool = False) -> None:
    """Saves it with its next time."""
    # This clock may be behind the one by which the last run began.
    last = automation.runs.filter(by_hand=False).aggregate(last=Max("due_at"))["last"]
    after = max(timezone.now(), last) if last else timezone.now()
    times = times_after(automation.schedule, automation.timezone, after)
    automation.next_run_at = None if paused else next(times, None)
    automation.save()
    HostJob.objects.filter(key=automation.job_key, state=HostJobState.WAITING).delete()
    if automation.next_run_at:
        _add_job(automation, automation.next_run_at)


def run_as_planned(automation_id: UUID, due_at: datetime) -> None:
    while automation := Automation.objects.filter(id=automation_id, next_run_at=due_at).first():
        with suppress(_Overtaken):
            _run_or_skip(automation, due_at)
            return


def run_failed(job: HostJob, cause: str) -> None:
    due_at = datetime.fromisoformat(job.arguments["due_at"])
    still_due = Automation.objects.select_for_update(no_key=True).filter(next_run_at=due_at)
    automation = still_due.get(id=job.arguments["automation"])
    last = automation.runs.order_by("id").last()
    _add_run(automation, due_at, RunOutcome.FAILED, cause=cause)
    if not (last and last.cause == cause):  # or a phone would ring every hour of the night
        alert(automation.repository, AlertEvent.FAILED, str(automation), "/automations")


@operation
def run_now(asked: Operation, automation_id: UUID) -> RunAnswer:
    """Its schedule stays as it is."""
    while True:
        with suppress(_Overtaken):
            return serialize_run(_start(asked, find_automation(automation_id), None))


def _run_or_skip(automation: Automation, due_at: datetime) -> None:
    owner = automation.owner
    if not Access.of(owner).may(Role.OPERATE, automation.repository_id):
        words = _("%(user)s no longer operates this repository. Whoever saves it takes it over.")
        raise Forbidden(words % {"user": owner})
    try:
        _start(Operation(user=owner, op_id=str(uuid4())), automation, due_at)
    except _NotNow as refusal:
        _add_run(automation, due_at, RunOutcome.SKIPPED, cause=refusal.message)
    except Unavailable as outage:  # such as of Redis, through which a worktree is planned
        logger.warning("Automation %s is late, and tries again: %s", automation.id, outage.message)
        _add_job(automation, timezone.now() + AFTER_AN_OUTAGE)


def _start(asked: Operation, automation: Automation, due_at: datetime | None) -> AutomationRun:
    _require_room(automation)
    place = Place(base=automation.base, when_done=WhenDone(automation.when_done))
    what = (automation.agent, automation.options, automation.text)
    unasked = automation.approves_plans
    with new_work(asked, automation.repository, place, *what, approves_plans=unasked) as message:
        run = _add_run(automation, due_at, RunOutcome.STARTED)
        _require_room(automation)  # again, now that it is locked
        tidy_soon(automation)
        run.chat = chat = message.chat
        run.branch = chat.worktree.branch if chat.worktree.start else ""
        run.save()
        # The chat keeps it, so that deleting the automation does not lift it.
        chat.budget_usd, chat.budget_tokens = automation.budget_usd, automation.budget_tokens
        local = run.at.astimezone(ZoneInfo(automation.timezone))
        chat.title = f"{chat.title or automation} · {local.day} {local:%b %H:%M}"
        if run.by_hand:
            record(asked, serialize_run(run), chat)
        return run


def _require_room(automation: Automation) -> None:
    if is_running(automation):
        raise _NotNow("run_under_way", _("An earlier run is still going."))
    if spent := spent_today():
        raise _NotNow(spent.problem.code, spent.problem.message)


@transaction.atomic
def _add_run(
    automation: Automation, due_at: datetime | None, outcome: RunOutcome, cause: str = ""
) -> AutomationRun:
    """`due_at` is None for one that a user starts."""
    locked = Automation.objects.select_for_update(no_key=True).filter(id=automation.id).first()
    if locked is None or serialize_automation(locked) != serialize_automation(automation):
        raise _Overtaken
    now, missed = timezone.now(), 0
    if due_at:
        later = times_after(locked.schedule, locked.timezone, due_at)
        missed = len(list(islice(takewhile(lambda each: each <= now, later), MOST_COUNTED - 1)))
    run = locked.runs.create(
        due_at=due_at or now,
        at=now,
        by_hand=not due_at,
        stands_for=1 + missed,
        outcome=outcome,
        cause=cause,
    )
    if due_at:
        plan(locked)
    # One whose chat is still open stays, since it may hold up the others.
    old = locked.runs.order_by("-id").values_list("id", flat=True)[KEPT_RUNS:]
    closed = Q(chat=None) | Q(chat__archived_at__isnull=False)
    locked.runs.filter(closed, id__in=list(old)).delete()
    return run


def _add_job(automation: Automation, run_after: datetime) -> None:
    assert automation.next_run_at
    add_job(
        host_id=automation.repository.host_id,
        kind=job_kinds.RUN_AUTOMATION,
        key=automation.job_key,
        run_after=run_after,
        arguments={"automation": str(automation.id), "due_at": automation.next_run_at.isoformat()},
    )
