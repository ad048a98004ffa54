"""The one way to change a race. It is locked before any of its chats."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from review_app.models import Check, Entrant, Race, Trial
from review_app.rules.races import RaceMove, Result
from review_app.rules.states import CheckMove
from sessions_app import job_kinds, notifications
from sessions_app.actions.alerts import alert
from sessions_app.actions.chats import prompting
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import changing
from sessions_app.models import HostJob
from sessions_app.models.choices import move_rows
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import NotFound

STEP = job_kinds.register(
    "race",
    "review_app.races.steps.step",
    resumable=True,
    kept=False,
    on_failure=f"{__name__}.step_failed",
)
BETWEEN_STEPS = timedelta(seconds=1)


def find_race(race_id: UUID, *, locked: bool = False) -> Race:
    every = Race.objects.select_for_update(no_key=True) if locked else Race.objects
    if found := every.filter(id=race_id).first():
        return found
    raise NotFound(_("There is no such race."))


@contextmanager
def changing_race(race_id: UUID) -> Iterator[Race]:
    """An open race always has a job that will look at it again."""
    with transaction.atomic():
        race = find_race(race_id, locked=True)
        before = (race.state, race.is_settled)
        yield race
        race.save()
        if (race.state, race.is_settled) != before:
            transaction.on_commit(notifications.feed_changed)
        job = {"host_id": race.repository.host_id, "kind": STEP, "key": f"race {race.id}"}
        if race.is_open and not HostJob.objects.filter(state=HostJobState.WAITING, **job).exists():
            soon = timezone.now() + BETWEEN_STEPS
            add_job(run_after=soon, arguments={"race": str(race.id)}, **job)


def finish(race: Race, result: Result, summary: str) -> None:
    race.state, race.result, race.summary = RaceMove.FINISH.after(race.state), result, summary
    runs = Check.objects.filter(id__in=Trial.objects.filter(entrant__race=race).values("run"))
    move_rows(runs, CheckMove.CANCEL, ended_at=timezone.now())
    if race.judge_id:
        with changing(race.judge_id) as judge:
            prompting.dismiss(judge)
    if not race.is_settled:
        alert(race.repository, AlertEvent.RACE_FINISHED, str(race), race.get_absolute_url())


def step_failed(job: HostJob, cause: str) -> None:
    with changing_race(job.arguments["race"]) as race:
        if race.is_open:
            race.entrants.update(rank=None)
            finish(race, Result.UNJUDGED, cause)


def entrant_deleted(instance: Entrant, **_signal: object) -> None:
    """The objective must not outlast every chat that had it."""
    Race.objects.filter(id=instance.race_id, entrants=None).delete()
