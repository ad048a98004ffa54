"""The one way to change a race. It is locked before any of its chats."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from orca_web.platform.english import _
from review_app.models import Check, Entrant, Race, Trial
from review_app.rules.races import EntrantState, RaceMove, Result
from review_app.rules.states import CheckMove
from sessions_app import job_kinds, notifications
from sessions_app.actions.alerts import alert
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.controls import stop
from sessions_app.actions.chats.journal import add_notice
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, HostJob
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
    """While anything in it is under way, it has a job that will look at it again."""
    with transaction.atomic():
        race = find_race(race_id, locked=True)
        before = (race.state, race.is_settled)
        yield race
        race.save()
        if (race.state, race.is_settled) != before:
            transaction.on_commit(notifications.feed_changed)
        planned = HostJob.objects.filter(state=HostJobState.WAITING, **_job_of(race))
        soon = timezone.now() + BETWEEN_STEPS
        at = soon if _is_under_way(race) else race.judge_again_at
        if at and not planned.exclude(run_after__gt=at).exists():
            _add_step(race, at)


def look_again_at(chat: Chat) -> bool:
    """Returns whether the race will tell the user. It takes no lock, as the chat's is held."""
    race = Race.objects.filter(entrants__chat=chat, is_settled=False).defer("text").first()
    if race:
        _add_step(race, None)
    return bool(race and race.is_open)


def reopen(race: Race) -> None:
    """Forgets the judging, and has each entrant's files looked at again."""
    _call_off_judging(race)
    Trial.objects.filter(entrant__race=race).delete()
    race.state, race.result, race.summary = RaceMove.REOPEN.after(race.state), "", ""
    race.judge, race.judge_by, race.judge_again_at, race.prompts = None, None, None, 0
    race.entrants.update(is_judged=False, rank=None, finding="", citations=[])
    race.entrants.exclude(state=EntrantState.STOPPED).update(seen="")


def stop_entrant(entrant: Entrant, cause: str) -> None:
    with changing(entrant.chat_id) as chat:
        stop(chat, force=True)
        add_notice(chat, cause, warning=True)
        last = chat.turns.aggregate(id=Max("id", default=0))["id"]
    state = EntrantState.STOPPED
    entrant.row.update(
        state=state, cause=cause, ended_at=timezone.now(), seen=state, seen_turn=last
    )


def cancel_checks(ids: QuerySet[Any]) -> None:
    move_rows(Check.objects.filter(id__in=ids), CheckMove.CANCEL, ended_at=timezone.now())


def dismiss_judge(race: Race) -> None:
    if race.judge_id:
        with changing(race.judge_id) as judge:
            prompting.dismiss(judge)


def finish(race: Race, result: Result, summary: str) -> None:
    race.state, race.result, race.summary = RaceMove.FINISH.after(race.state), result, summary
    _call_off_judging(race)
    if not race.is_settled:
        alert(race.repository, AlertEvent.RACE_FINISHED, str(race), race.get_absolute_url())


def step_failed(job: HostJob, cause: str) -> None:
    with changing_race(job.arguments["race"]) as race:
        if job.error_code == "not_found":
            return  # an entrant was deleted under it, so the next step goes on with the rest
        race.entrants.update(is_judged=True)  # or each step would meet the same fault
        if race.is_open:
            finish(race, Result(race.result or Result.UNJUDGED), race.summary or cause)


def entrant_deleted(instance: Entrant, **_signal: object) -> None:
    """The objective must not outlast every chat that had it."""
    Race.objects.filter(id=instance.race_id, entrants=None).delete()


def _call_off_judging(race: Race) -> None:
    cancel_checks(Trial.objects.filter(entrant__race=race).values("run"))
    dismiss_judge(race)


def _is_under_way(race: Race) -> bool:
    return race.is_open or (not race.is_settled and race.entrants.under_way().exists())


def _add_step(race: Race, run_after: datetime | None) -> None:
    add_job(run_after=run_after, arguments={"race": str(race.id)}, **_job_of(race))


def _job_of(race: Race) -> dict[str, object]:
    return {"host_id": race.repository.host_id, "kind": STEP, "key": f"race {race.id}"}
