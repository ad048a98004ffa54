"""How the base that is chosen in the composer stands against its upstream, and pulling it."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from sessions_app.access import Need, requires
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import remotes
from sessions_app.models import Repository
from sessions_app.web.shell.dialogs import Typed, dialog


@require_safe
@requires(Need.OPERATE)
def base_status(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    return render(request, "shell/base_status.html", _standing(request, repository_id))


@requires(Need.OPERATE)
def pull(request: HttpRequest, repository_id: UUID) -> HttpResponse:
    def act(requester: Requester, _typed: Typed) -> None:
        remotes.outcome_of(remotes.pull(requester, repository_id, request.GET.get("base", "")))

    standing = _standing(request, repository_id)
    return dialog(request, "dialogs/pull.html", forms.Form, act, **standing)


def _standing(request: HttpRequest, repository_id: UUID) -> dict[str, Any]:
    repository, name = get_object_or_404(Repository, id=repository_id), request.GET.get("base")
    base = next((each for each in repository.bases if not name or each["name"] == name), None)
    return {"repository": repository, "base": base, "when_done": request.GET.get("when_done")}
