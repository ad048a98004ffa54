"""A race's page, which fetches its body again every few seconds, and the dialog to start one."""

from itertools import cycle
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from review_app.controller.landings import lands_locally
from review_app.evidence.files import read_described
from review_app.models import Entrant, Race, Trial
from review_app.races import actions
from review_app.races.serializers import serialize_entrant
from review_app.races.store import find_race
from review_app.rules.races import LETTERS, LONGEST, PATIENCE, TIME_LIMIT, EntrantState
from review_app.web.checks import address_of, draw_check
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.chats.options import permission_modes
from sessions_app.actions.ledger import Requester
from sessions_app.models import Repository, Role, Spend, all_agents
from sessions_app.queries import usage
from sessions_app.rules.refusals import NotFound
from sessions_app.web.shell.composer import lately_used, reported_models
from sessions_app.web.shell.dialogs import Prose, Typed, dialog
from sessions_app.web.shell.pages import in_shell, refused

PLACES, HOUR = range(len(LETTERS)), 3600


class RaceForm(forms.Form):
    repo = forms.UUIDField()
    text = Prose(required=False)
    base = forms.CharField(required=False)
    permission_mode = forms.CharField(required=False)
    approves_plans = forms.BooleanField(required=False)
    patience = forms.IntegerField(required=False, min_value=1, max_value=LONGEST, initial=PATIENCE)
    hours = forms.IntegerField(
        required=False, min_value=1, max_value=LONGEST // HOUR, initial=TIME_LIMIT // HOUR
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in (f"{what}{n}" for n in PLACES for what in ("agent", "model")):
            self.fields[name] = forms.CharField(required=False)

    @property
    def places(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"agent{n}"], self[f"model{n}"]) for n in PLACES]


@require_safe
@requires(Need.VIEW)
def page(request: HttpRequest, race_id: UUID) -> HttpResponse:
    try:
        race = find_race(race_id)
    except NotFound as refusal:
        return refused(request, refusal)
    entrants = list(race.entrants.whole().best_first())
    context = {
        "title": str(race),
        "race": race,
        "columns": list(map(_column, entrants)),
        "running": [each for each in entrants if each.state == EntrantState.RUNNING],
        "judging_cost": race.judge_id and usage.total_of(_judges_spends(race), ""),
        "operated": access_of(request).may(Role.OPERATE, race.repository_id),
    }
    if "body" in request.GET:
        return render(request, "races/body.html", context)
    return in_shell(request, "races/race.html", context)


@require_safe
@requires(Need.VIEW)
def trial(request: HttpRequest, race_id: UUID, number: int) -> HttpResponse:
    run = get_object_or_404(Trial, entrant__race=race_id, id=number).run
    return draw_check(request, run, url=request.path, may_repeat=False)


@requires(Need.OPERATE_SOMEWHERE)
def start(request: HttpRequest) -> HttpResponse:
    access, agents = access_of(request), all_agents()

    def act(requester: Requester, typed: Typed) -> str:
        access.require(Role.OPERATE, Repository.objects.filter(id=typed["repo"]), "id")
        entrants = []
        for n in (n for n in PLACES if typed[f"agent{n}"]):
            options = {"model": typed[f"model{n}"], "permission_mode": typed["permission_mode"]}
            entrants.append((typed[f"agent{n}"], {k: v for k, v in options.items() if v}))
        times = ((typed["hours"] or 0) * HOUR or TIME_LIMIT, typed["patience"] or PATIENCE)
        terms = actions.Terms(typed["base"], typed["approves_plans"], *times)
        race = actions.start_race(requester, typed["repo"], typed["text"], entrants, terms)
        return reverse("race", args=[race["id"]])

    with_git = Repository.objects.exclude(kind="folder").order_by("created_at")
    likely, repository = lately_used(request)
    context = {
        "models": [(a, reported_models(request, name)) for name, a in agents.items()],
        "repo": repository,
        "repositories": access.limit(with_git, "id", Role.OPERATE),
        "agents": agents.values(),
        "modes": permission_modes(),
        **dict(zip(("agent0", "agent1"), cycle(likely))),
    }
    return dialog(request, "races/start.html", RaceForm, act, dict, **context)


def _judges_spends(race: Race) -> QuerySet[Spend]:
    return Spend.objects.filter(turn__chat__in=race.judges)


def _column(entrant: Entrant) -> dict[str, Any]:
    worktree, check = entrant.chat.worktree, entrant.own_check
    facts = serialize_entrant(entrant)
    return {
        "it": entrant,
        "facts": facts,
        "files": map(read_described, facts["files"][:10]),
        "check_url": check and address_of(check),
        "trials": entrant.trials.select_related("tests_of", "run"),
        "may_land": entrant.may_rank and not facts["outdated"] and lands_locally(worktree),
        "landing": worktree.landings.order_by("created_at").last(),
    }
