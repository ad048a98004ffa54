"""The host job that sees a race through. Each step makes the moves that are due, and never waits.

A race's steps take turns, but a user can act at any time. Git is read before the race is locked,
so a step stores what it read only if the race is still as it was.
"""

from datetime import timedelta

from django.utils import timezone

from orca_web.platform.english import _
from review_app.models import Entrant, Race
from review_app.races import judging, trials
from review_app.races.following import follow, follow_hand_over
from review_app.races.standings import last_heard
from review_app.races.store import changing_race, finish, reopen
from review_app.rules.races import EntrantState, RaceMove, RaceState, Result, waits_until
from sessions_app.runtime.jobs.work import Work


def step(work: Work) -> None:
    if not Race.objects.filter(id=work["race"], is_settled=False).exists():
        return
    followed = Entrant.objects.filter(race=work["race"], is_judged=False).whole()
    for entrant in followed.all():
        follow_hand_over(entrant)
    for entrant in followed.all():
        follow(work, entrant)
    with changing_race(work["race"]) as race:
        if race.is_settled:
            return
        entrants = list(followed.all())
        if race.state != RaceState.RUNNING:
            has_reset = race.judge_again_at and race.judge_again_at <= timezone.now()
            if has_reset or any(each.may_rank for each in entrants):  # since the others were judged
                reopen(race)
            elif race.state == RaceState.JUDGING:
                judging.advance(race)
            return
        if not _is_time_to_judge(race, entrants):
            return
    wanted = trials.plan(work, entrants)
    with changing_race(race.id) as race:
        seen = {each.id: each.seen for each in entrants}
        if race.state == RaceState.RUNNING and seen == dict(followed.values_list("id", "seen")):
            _begin_judging(race, entrants, wanted)


def _is_time_to_judge(race: Race, entrants: list[Entrant]) -> bool:
    if any(not each.seen or (each.own_check and each.own_check.unfinished) for each in entrants):
        return False
    running = [each for each in entrants if each.state == EntrantState.RUNNING]
    passed = [each.ended_at for each in entrants if each.may_rank and each.ended_at]
    if not (running and passed):
        return not running
    heard = [last_heard(each.chat) for each in running]
    return timezone.now() >= waits_until(passed, heard, timedelta(seconds=race.patience))


def _begin_judging(race: Race, entrants: list[Entrant], wanted: list[trials.Wanted]) -> None:
    race.state = RaceMove.JUDGE.after(race.state)
    for each in wanted:
        trials.add(each)
    if passed := [each.id for each in entrants if each.may_rank]:
        race.entrants.filter(id__in=passed).update(is_judged=True)
    elif any(each.has_changes for each in entrants):
        finish(race, Result.NONE_GOOD_ENOUGH, _("No entrant passed the check."))
    else:
        finish(race, Result.NONE_GOOD_ENOUGH, _("No entrant finished with changes."))
