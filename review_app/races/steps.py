"""The host job that sees a race through. Each step makes the moves that are due, and never waits.

Git is read before the race is locked, so a step stores that only if the race is still as it was.
"""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from review_app.controller import checks
from review_app.controller.outdating import look_at_files
from review_app.evidence.files import Files
from review_app.evidence.survey import Question, surveyed
from review_app.models import Entrant, Race, Trial, settings_of
from review_app.races import judging, trials
from review_app.races.standings import Standing, silent_since, standing_of
from review_app.races.store import changing_race, finish
from review_app.rules.races import EntrantState, RaceMove, RaceState, Result
from sessions_app.actions.chats.controls import stop
from sessions_app.actions.chats.journal import add_notice
from sessions_app.actions.transaction import changing
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git
from sessions_app.runtime.sandbox.git import in_step


def step(work: Work) -> None:
    race = Race.objects.filter(id=work["race"]).first()
    if race and race.state == RaceState.RUNNING:
        for entrant in race.entrants.whole().exclude(state=EntrantState.TIMED_OUT):
            _follow(work, entrant)
        _close_entries(work, race)
    elif race and race.state == RaceState.JUDGING:
        with changing_race(race.id) as race:
            if race.state == RaceState.JUDGING:
                judging.advance(race)


def _follow(work: Work, entrant: Entrant) -> None:
    """Until all have ended, a user can still set one going again."""
    standing, worktree = standing_of(entrant.chat), entrant.chat.worktree
    is_known = entrant.state != EntrantState.RUNNING and entrant.seen_turn == _number(standing)
    if entrant.state == standing.state if standing.state == EntrantState.RUNNING else is_known:
        return
    files = None
    if standing.state == EntrantState.FINISHED:
        with in_step(work.context, worktree), guarding_git(work.context, worktree.id):
            question = Question(check_command=worktree.repository.check_command)
            files = surveyed(look_at_files(worktree, "turn"), worktree, question)
    with changing_race(entrant.race_id) as race:
        if race.state == RaceState.RUNNING and race.entrants.filter(id=entrant.id).exists():
            _store(entrant, standing, files)


def _number(standing: Standing) -> int:
    return standing.turn.id if standing.turn else 0


def _store(entrant: Entrant, standing: Standing, files: Files | None) -> None:
    worktree, now = entrant.chat.worktree, timezone.now()
    entrant.state, entrant.cause = standing.state, standing.cause
    entrant.seen_turn, entrant.snapshot, entrant.survey = _number(standing), {}, {}
    ended_at = (standing.turn and standing.turn.ended_at) or now
    entrant.ended_at = None if standing.state == EntrantState.RUNNING else ended_at
    entrant.own_check = None
    if files and (trouble := files.trouble or _why_not_checked(entrant, files)):
        entrant.state, entrant.cause = EntrantState.FAILED, trouble
    elif files and files.pinned:
        entrant.snapshot, [entrant.survey] = files.pinned, files.surveys.values()
        if entrant.has_changes and worktree.repository.check_command:
            entrant.own_check = checks.add_users_check(worktree, files=files.pinned)[0]
    entrant.save()


def _why_not_checked(entrant: Entrant, files: Files) -> str:
    repository = entrant.chat.worktree.repository
    if not repository.check_command:
        return ""
    trouble = "" if repository.can_run_checks else repository.host.sandbox_trouble
    trouble = trouble or files.why_not_copied(settings_of(repository.id))
    return trouble and _("The check could not be run. %s") % trouble


def _close_entries(work: Work, race: Race) -> None:
    with changing_race(race.id) as race:
        if race.state != RaceState.RUNNING:
            return
        entrants = list(race.entrants.whole())
        if not _have_all_ended(race, entrants):
            return
    race.check_command = race.repository.check_command
    for each in entrants:
        each.race = race
    wanted = trials.plan(work, entrants)
    with changing_race(race.id) as locked:
        if locked.state != RaceState.RUNNING:
            return
        locked.state, locked.check_command = RaceMove.JUDGE.after(locked.state), race.check_command
        Trial.objects.filter(entrant__race=locked).delete()
        for entrant, tests_of, tree in wanted:
            trials.add(entrant, tests_of, tree)
        if not any(each.may_rank for each in entrants):
            none_passed = _("No entrant passed the check.")
            none_finished = _("No entrant finished with changes.")
            has_work = any(each.has_changes for each in entrants)
            finish(locked, Result.NONE_GOOD_ENOUGH, none_passed if has_work else none_finished)


def _have_all_ended(race: Race, entrants: list[Entrant]) -> bool:
    """With their checks. It stops those that have had their time."""
    now, patience = timezone.now(), timedelta(seconds=race.patience)
    running = [each for each in entrants if each.state == EntrantState.RUNNING]
    moments = [silent_since(each.chat) for each in running]
    # Silence may be a long build, so it counts only once there is something to judge without it.
    passed = (each for each in entrants if each.has_changes and each.check_succeeded is not False)
    ended = [each.ended_at for each in passed if each.ended_at]
    all_silent = ended and all(at and now - max(at, min(ended)) >= patience for at in moments)
    if running and (now >= race.deadline_at or all_silent):
        for entrant in running:
            _time_out(entrant)
    elif running:
        return False
    return not any(each.own_check and each.own_check.unfinished for each in entrants)


def _time_out(entrant: Entrant) -> None:
    entrant.state, entrant.ended_at = EntrantState.TIMED_OUT, timezone.now()
    entrant.cause = _("It had not finished, so the race went on without it.")
    entrant.save()
    with changing(entrant.chat_id) as chat:
        stop(chat, force=True)
        add_notice(chat, entrant.cause, warning=True)
