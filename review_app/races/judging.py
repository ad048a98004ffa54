"""Seeing a race's judge through. It is a reviewer that gets diffs and results, no transcript."""

from collections import Counter
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.review_settings import reviewer_of
from orca_web.platform.text import fenced
from review_app import prompts
from review_app.controller.attempts import OUTSIDE_TOOLS
from review_app.models import Entrant, Race, Trial, settings_of
from review_app.races.standings import has_a_turn_to_take, locked
from review_app.races.store import dismiss_judge, finish
from review_app.rules.races import MOST_PROMPTS, Result
from review_app.rules.states import UNFINISHED
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.options import options_in_use
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Item
from sessions_app.queries.stoppages import goes_on_after_limits
from sessions_app.rules.problems import ProblemKind

LONGEST_OBJECTIVE = 50_000  # characters
TO_END_ITS_TURN = timedelta(seconds=10)  # which is when it says what it cost


def candidates(race: Race) -> list[Entrant]:
    """A worktree that is removed takes its snapshots with it."""
    judged = race.entrants.whole().filter(is_judged=True).order_by("letter")
    return [each for each in judged if not each.chat.worktree.is_gone]


def used_outside_tool(judge_id: UUID) -> bool:
    """Not every agent can be stripped of its own tools, which could show it who wrote which."""
    calls = Item.objects.filter(chat=judge_id, kind=Item.Kind.TOOL, state=Item.State.DONE)
    return calls.filter(data__tool__in=OUTSIDE_TOOLS).exists()


def advance(race: Race) -> None:
    if Trial.objects.filter(entrant__race=race, run__state__in=UNFINISHED).exists():
        return
    judge = locked(race.judge_id) if race.judge_id else None
    is_late = bool(race.judge_by and timezone.now() >= race.judge_by)
    busy = bool(judge and has_a_turn_to_take(judge))
    if race.result:
        if is_late or not busy:
            finish(race, Result(race.result), race.summary)
    elif judge is None or judge.worktree.is_gone:  # it goes with the entrant that it belongs to
        _ask_another(race)
    elif trouble := _trouble(race, judge, busy=busy, is_late=is_late):
        if _has_a_spare_judge(race):
            _ask_another(race)
        else:
            finish(race, Result.UNJUDGED, trouble)
            is_limited = judge.stoppage and not judge.stoppage.is_budget
            if is_limited and goes_on_after_limits(judge.creator):
                race.judge_again_at = race.judge_resets_at
    elif not busy:
        _ask(race)


def _has_a_spare_judge(race: Race) -> bool:
    """A reviewer that the user has set is never replaced."""
    spare = {each.chat.agent for each in candidates(race)} - set(_times_judged(race))
    return bool(spare) and not settings_of(race.repository_id).reviewer_model


def _times_judged(race: Race) -> Counter[str]:
    return Counter(race.judges.values_list("agent", flat=True))


def _ask_another(race: Race) -> None:
    dismiss_judge(race)
    race.judge, race.prompts = None, 0
    _ask(race)


def _trouble(race: Race, judge: Chat, *, busy: bool, is_late: bool) -> str:
    """Empty while it is at work, or is worth asking again."""
    if used_outside_tool(judge.id):
        return _("The reviewer used a tool that is not Orca's, so it may know who wrote which.")
    if busy:
        return _("The reviewer ran out of time.") if is_late else ""
    if problem := judge.problem:
        may_pass = problem.kind is ProblemKind.INTERRUPTED and race.prompts < MOST_PROMPTS
        words = _("The reviewer failed: %(cause)s")
        return "" if may_pass else words % {"cause": problem.message}
    return _("The reviewer ended without a decision.") if race.prompts >= MOST_PROMPTS else ""


def _ask(race: Race) -> None:
    settings, entrants = settings_of(race.repository_id), candidates(race)
    if not entrants:
        finish(race, Result.UNJUDGED, _("The entrants that passed have been removed."))
        return
    if race.judge_id is None:
        # With no reviewer set, the agents that have just shown that they work take turns.
        times = _times_judged(race)
        chat = min((each.chat for each in entrants), key=lambda each: times[each.agent])
        reviewer = reviewer_of(settings.reviewer_model, chat.agent, options_in_use(chat))
        race.judge = prompting.add_reviewer(chat, *reviewer, _("Judge of a race"))
    assert race.judge_id
    with changing(race.judge_id) as judge:
        has_the_brief = race.prompts and not judge.problem
        text = prompts.render("race_reminder") if has_the_brief else _brief(race, entrants)
        prompting.prompt(judge, text)
    race.prompts += 1
    race.judge_by = timezone.now() + timedelta(milliseconds=settings.review_deadline_ms)


def _brief(race: Race, entrants: list[Entrant]) -> str:
    shown = [
        {
            "letter": each.letter,
            "survey": each.survey,
            "hunks": [(path, fenced(hunks, "diff")) for path, hunks in each.survey["hunks"]],
            "trials": [
                (trial, fenced(trial.run.plain_tail) if trial.run.failed else "")
                for trial in each.trials.select_related("tests_of", "run")
            ],
        }
        for each in entrants
    ]
    objective, check = race.objective[:LONGEST_OBJECTIVE], entrants[0].own_check
    return prompts.render("race_judge", objective=objective, check=check, entrants=shown)
