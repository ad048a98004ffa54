"""Starting an automation's runs.

Its `next_run_at` always has a host job. A run, its work and the move to the next time are one
transaction, so a job that is repeated, or is out of date, finds another time and does nothing.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, takewhile
from uuid import UUID, uuid4

from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from sessions_app import job_kinds
from sessions_app.access import Access
from sessions_app.actions.alerts import alert
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.starting import Place, new_work
from sessions_app.models import Automation, AutomationRun, HostJob, Operation, Role
from sessions_app.models.automations import RunOutcome
from sessions_app.queries.automations import RunAnswer, find_automation, is_running, serialize_run
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Forbidden, Refusal, Unavailable
from sessions_app.rules.schedules import times_after
from sessions_app.rules.worktrees import WhenDone

KEPT_RUNS, MOST_COUNTED = 200, 10_000
AFTER_AN_OUTAGE = timedelta(seconds=10)


class _Overtaken(Exception):
    """The automation has been changed, paused or deleted since it was read."""


class _StillRunning(Refusal):
    def __init__(self) -> None:
        super().__init__("run_under_way", _("The run before this one had not ended."))


def plan(automation: Automation, *, paused: bool = False) -> None:
    """Saves it with its next time."""
    times = times_after(automation.schedule, automation.timezone, timezone.now())
    automation.next_run_at = None if paused else next(times, None)
    automation.save()
    HostJob.objects.filter(key=automation.job_key, state=HostJobState.WAITING).delete()
    if automation.next_run_at:
        _add_job(automation, automation.next_run_at)


def run_as_planned(automation_id: UUID, due_at: datetime) -> None:
    if not (automation := Automation.objects.filter(id=automation_id, next_run_at=due_at).first()):
        return
    owner = automation.owner
    if not Access.of(owner).may(Role.OPERATE, automation.repository_id):
        raise Forbidden(_("%(user)s no longer operates this repository.") % {"user": owner})
    with suppress(_Overtaken):
        try:
            _start(Operation(user=owner, op_id=str(uuid4())), automation, due_at)
        except _StillRunning as refusal:
            _add_run(automation, due_at, RunOutcome.SKIPPED, cause=refusal.message)
        except Unavailable:  # such as Redis, through which a worktree is planned
            _add_job(automation, timezone.now() + AFTER_AN_OUTAGE)


def run_failed(job: HostJob, cause: str) -> None:
    automation = Automation.objects.get(id=job.arguments["automation"])
    with suppress(_Overtaken):
        due_at = datetime.fromisoformat(job.arguments["due_at"])
        _add_run(automation, due_at, RunOutcome.FAILED, cause=cause)
        alert(automation.repository, AlertEvent.FAILED, str(automation), reverse("automations"))


@operation
def run_now(asked: Operation, automation_id: UUID) -> RunAnswer:
    """Its schedule stays as it is."""
    try:
        return serialize_run(_start(asked, find_automation(automation_id), None))
    except _Overtaken:
        raise Refusal("automation_changed", _("It has just been changed. Try again.")) from None


def _start(asked: Operation, automation: Automation, due_at: datetime | None) -> AutomationRun:
    if is_running(automation):
        raise _StillRunning
    place = Place(base=automation.base, when_done=WhenDone(automation.when_done))
    what = (automation.agent, automation.options, automation.text)
    unasked = automation.approves_plans
    with new_work(asked, automation.repository, place, *what, approves_plans=unasked) as message:
        run = _add_run(automation, due_at, RunOutcome.STARTED)
        if is_running(automation):  # again, now that it is locked
            raise _StillRunning
        run.chat = message.chat
        run.save()
        if run.by_hand:
            record(asked, serialize_run(run), run.chat)
        return run


@transaction.atomic
def _add_run(
    automation: Automation, due_at: datetime | None, outcome: RunOutcome, cause: str = ""
) -> AutomationRun:
    """`due_at` is None for one that a user starts."""
    locked = Automation.objects.select_for_update(no_key=True).filter(id=automation.id).first()
    if locked is None or (due_at and locked.next_run_at != due_at):
        raise _Overtaken
    now, missed = timezone.now(), 0
    if due_at:
        later = times_after(locked.schedule, locked.timezone, due_at)
        missed = len(list(islice(takewhile(lambda each: each <= now, later), MOST_COUNTED - 1)))
        plan(locked)
    # One that holds up the others stays, however many it has held up.
    old = locked.runs.order_by("-id").values_list("id", flat=True)[KEPT_RUNS:]
    locked.runs.filter(id__in=list(old), chat=None).delete()
    return locked.runs.create(
        due_at=due_at or now,
        by_hand=not due_at,
        stands_for=1 + missed,
        outcome=outcome,
        cause=cause,
    )


def _add_job(automation: Automation, run_after: datetime) -> None:
    assert automation.next_run_at
    add_job(
        host_id=automation.repository.host_id,
        kind=job_kinds.RUN_AUTOMATION,
        key=automation.job_key,
        run_after=run_after,
        arguments={"automation": str(automation.id), "due_at": automation.next_run_at.isoformat()},
    )
