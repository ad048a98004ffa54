"""What the composer that starts work offers, and what comes chosen in it."""

import json
from dataclasses import dataclass
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef
from django.http import HttpRequest
from django.utils.translation import gettext as _

from orca_web.platform.translating import translated
from sessions_app.access import access_of
from sessions_app.actions.chats.options import (
    offered_modes,
    permission_modes,
    sandboxed_code_warning,
)
from sessions_app.models import Chat, Preference, Repository, Role, Turn, Worktree, all_agents
from sessions_app.rules.worktrees import WhenDone
from sessions_app.web.shell.feed import Place


@dataclass(frozen=True)
class Offer:
    """One repository's part of the composer."""

    repository: Repository
    worktrees: list[Worktree]
    usual: dict[str, str]
    modes: dict[str, tuple[str, str]]

    @property
    def modes_as_json(self) -> str:
        return json.dumps({mode: list(map(translated, said)) for mode, said in self.modes.items()})

    @property
    def usual_as_json(self) -> str:
        return json.dumps(self.usual)

    @property
    def bases(self) -> list[str]:
        """An empty name stands for its current branch, until a worker has listed them."""
        if names := [base["name"] for base in self.repository.bases]:
            return names
        own = [worktree.branch for worktree in self.worktrees if not worktree.is_linked]
        return (own or [""]) if self.repository.is_git else []

    @property
    def can_branch(self) -> bool:
        """A new worktree needs a commit to start from."""
        repository = self.repository
        return repository.is_git and bool(repository.bases or repository.suggestion.commit)


def when_done_labels() -> dict[str, str]:
    return {
        WhenDone.CHECK: _("Run the check"),
        WhenDone.REVIEW: _("Check, then review"),
        WhenDone.LAND: _("Review, then land"),
        WhenDone.NOTHING: _("Do nothing more"),
    }


def context(request: HttpRequest, places: list[Place], chosen: Worktree | None) -> dict[str, Any]:
    access, agents = access_of(request), all_agents()
    recent = access.limit(Chat.objects.listed(), "worktree__repository")
    recent = recent.order_by("-last_activity_at")
    # The user's own latest comes before a colleague's.
    own, wanted = recent.filter(creator=cast(User, request.user)), ("agent", "worktree__repository")
    agent, latest = own.order_by("-created_at").values_list(*wanted).first() or (
        recent.values_list(*wanted).first() or ("", None)
    )
    plain = {
        "agent": agent if agent in agents else next(iter(agents)),
        "permission_mode": settings.ORCA.usual_mode,
    }
    plain |= {"model": "", "effort": "", "when_done": WhenDone.CHECK}
    preferences = Preference.objects.filter(user=cast(User, request.user))
    remembered = {p.repository_id: p.choices for p in preferences if p.choices["agent"] in agents}
    offers = {
        each.repository.id: _offer(
            each, plain | remembered.get(each.repository.id, {}), access.staff
        )
        for each in places
        if access.may(Role.OPERATE, each.repository.id)
    }
    asked_for = [id_ for id_ in offers if str(id_) == request.GET.get("repository")]
    liked: list[Any] = [chosen.repository_id] if chosen else [*asked_for, latest, *offers]
    offer = next((offers[id_] for id_ in liked if id_ in offers), None)
    return {
        "offers": offers.values(),
        "offer": offer,
        "agents": [(a, *_choices(reported_models(request, n))) for n, a in agents.items()],
        "modes": permission_modes(),
        "sandboxed_code_warning": sandboxed_code_warning(),
        "endings": when_done_labels(),
    }


def reported_models(request: HttpRequest, agent: str) -> list[dict[str, Any]]:
    """As the agent reported them the last time that it ran, since a new chat has none yet."""
    chats = access_of(request).limit(Chat.objects.listed(), "worktree__repository")
    chats = chats.filter(agent=agent, catalog__has_key="models").order_by("-last_activity_at")
    return chats.values_list("catalog__models", flat=True).first() or []


def lately_used(request: HttpRequest) -> tuple[list[str], str]:
    """The agents and the repository for a form to begin with.

    An agent that has never taken a turn may not be installed, so it is only the last resort.
    """
    agents = all_agents()
    chats = access_of(request).limit(Chat.objects.listed(), "worktree__repository")
    chats = chats.filter(Exists(Turn.objects.filter(chat=OuterRef("id"))), agent__in=agents)
    used = chats.order_by("-last_activity_at").values_list("agent", "worktree__repository")[:50]
    if not used:
        return [next(iter(agents))], ""
    return list(dict.fromkeys(agent for agent, _in in used)), str(used[0][1])


def _offer(place: Place, usual: dict[str, str], staff: bool) -> Offer:
    modes = offered_modes(place.repository, staff=staff)
    working = [mode for mode, (_label, trouble) in modes.items() if not trouble]
    if usual["permission_mode"] not in working:
        usual = usual | {"permission_mode": next(iter(modes))}
    return Offer(place.repository, place.worktrees, usual, modes)


def _choices(models: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Its models, and every effort that any of them has."""
    return models, list(dict.fromkeys(e for model in models for e in model.get("efforts", [])))
