"""The service bar, and its dialogs."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from sessions_app.access import Need, requires
from sessions_app.actions import services
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.queries.previews import preview_url
from sessions_app.queries.services import Service, services_of
from sessions_app.rules.ports import in_order
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.services import ServiceState
from sessions_app.web.settings.repository import RunCommandsForm, as_lines
from sessions_app.web.shell.dialogs import Typed, dialog


@require_safe
@requires(Need.OPERATE)
def bar(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = find_worktree(worktree_id)
    context: dict[str, Any] = {"worktree": worktree}
    try:
        choices = [choice for service in services_of(worktree) for choice in _choices(service)]
    except Refusal:
        return render(request, "workbench/service_bar.html", {**context, "unreachable": True})
    if choices:
        asked = request.GET.get("chosen")
        wanted = [each for each in choices if asked in (each["key"], f"/{each['port']}")]
        chosen = min(wanted or choices, key=lambda each: not each["service"].ports)
        context |= {
            "choices": choices,
            "chosen": chosen,
            "others": sum(bool(each["service"].ports) for each in choices if each is not chosen),
            "url": chosen["port"] and preview_url(request, worktree.id, chosen["port"]),
            "awaits_setup": chosen["service"].state == ServiceState.STARTING
            and services.is_held(worktree),
        }
    return render(request, "workbench/service_bar.html", context)


def _choices(service: Service) -> list[dict[str, Any]]:
    """One for each of its ports. A key still holds when the server has been started again."""
    key = f"/{service.port}" if service.pid else service.name
    others = [port for port in service.ports if port != service.port]
    return [
        {"service": service, "port": service.port, "key": key},
        *({"service": service, "port": port, "key": f"/{port}"} for port in others),
    ]


@require_safe
@requires(Need.OPERATE)
def log(request: HttpRequest, worktree_id: UUID, pid: int) -> HttpResponse:
    """Of a server that has no terminal to show it."""
    try:
        found = services_of(find_worktree(worktree_id), with_logs=True)
    except Refusal as refusal:
        return render(request, "dialogs/outcome.html", {"trouble": refusal.message})
    server = next((each for each in found if each.pid == pid), None)
    return render(request, "workbench/server_log.html", {"server": server})


@requires(Need.OPERATE)
def first_run_command(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = find_worktree(worktree_id)
    repository = worktree.repository

    def act(requester: Requester, typed: Typed) -> str | None:
        changes = {**typed, "setup_command": typed["setup_command"] or None}
        commands.change_repository(requester, repository.id, changes, set_up=worktree.id)
        for name in in_order(typed["run_commands"])[:1]:
            services.start_service(Requester(requester.user), worktree.id, name)
        # The worktree's own page gets no news, so it is drawn again to show the setup.
        page = urlsplit(request.headers.get("HX-Current-URL", "")).path
        if typed["setup_command"] and page == reverse("new_chat"):
            return reverse("new_chat", query={"worktree": worktree.id})
        return None

    def facts() -> dict[str, Any]:
        suggested = {}
        with suppress(Refusal):  # the user can still type one
            suggested = commands.read_suggestion(repository).values
        lacks_setup = worktree.is_linked and not repository.setup_command
        return {
            "run_commands": as_lines(repository.run_commands or suggested.get("run_commands", {})),
            "setup_command": suggested.get("setup_command", "") if lacks_setup else "",
        }

    template = "workbench/run_command.html"
    return dialog(request, template, RunCommandsForm, act, facts, repository=repository)
