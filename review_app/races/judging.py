"""Seeing a race's judge through. It is a reviewer that gets diffs and results, no transcript."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from orca_web.platform.review_settings import reviewer_of
from orca_web.platform.text import fenced
from review_app import prompts
from review_app.models import Entrant, Race, Trial, settings_of
from review_app.races.store import finish
from review_app.rules.races import MOST_PROMPTS, Result
from review_app.rules.states import UNFINISHED
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.options import options_in_use
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat
from sessions_app.rules.problems import ProblemKind

LONGEST_OBJECTIVE = 50_000  # characters
TO_END_ITS_TURN = timedelta(seconds=10)  # which is when it says what it cost


def candidates(race: Race) -> list[Entrant]:
    return [each for each in race.entrants.whole().order_by("letter") if each.may_rank]


def advance(race: Race) -> None:
    if Trial.objects.filter(entrant__race=race, run__state__in=UNFINISHED).exists():
        return
    judge, is_late = race.judge, timezone.now() >= race.deadline_at
    busy = judge and (judge.in_turn or judge.messages.due().exists())
    if race.result:
        if is_late or not busy:
            finish(race, Result(race.result), race.summary)
    elif not race.prompts:
        _ask(race)
    elif trouble := _trouble(race, judge, busy=bool(busy), is_late=is_late):
        finish(race, Result.UNJUDGED, trouble)
    elif not busy:
        _ask(race)


def _trouble(race: Race, judge: Chat | None, *, busy: bool, is_late: bool) -> str:
    """Empty while it is at work, or is worth asking again."""
    if judge is None:
        return _("The chat that its reviewer belonged to was deleted.")
    if busy:
        return _("The reviewer ran out of time.") if is_late else ""
    if problem := judge.problem:
        may_pass = problem.kind is ProblemKind.INTERRUPTED and race.prompts < MOST_PROMPTS
        return "" if may_pass else _("The reviewer failed: %s") % problem.message
    return _("The reviewer ended without a decision.") if race.prompts >= MOST_PROMPTS else ""


def _ask(race: Race) -> None:
    settings, entrants = settings_of(race.repository_id), candidates(race)
    if not entrants:
        finish(race, Result.UNJUDGED, _("The entrants that passed have been deleted."))
        return
    if race.judge_id is None:
        # With no reviewer set, it is an agent that has just shown that it works.
        chat = entrants[0].chat
        reviewer = reviewer_of(settings.reviewer_model, chat.agent, options_in_use(chat))
        race.judge = prompting.add_reviewer(chat, *reviewer, _("Judge of a race"))
    assert race.judge_id
    with changing(race.judge_id) as judge:
        has_the_brief = race.prompts and not judge.problem
        text = prompts.render("race_reminder") if has_the_brief else _brief(race, entrants)
        prompting.prompt(judge, text)
    race.prompts += 1
    race.deadline_at = timezone.now() + timedelta(milliseconds=settings.review_deadline_ms)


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
    objective = race.text.removeprefix("/task ")[:LONGEST_OBJECTIVE]
    return prompts.render("race_judge", race=race, objective=objective, entrants=shown)
