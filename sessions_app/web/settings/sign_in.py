"""Signing an agent in. It is for staff, since all chats on the host use the account."""

from contextlib import suppress
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import trigger_client_event

from sessions_app.access import Need, requires
from sessions_app.actions.sign_in import begin_sign_in
from sessions_app.actions.terminals import close_terminal
from sessions_app.models import Host, agent_named, all_agents
from sessions_app.queries.terminals import sign_in_of
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.rules.terminals import SIGN_IN_MINUTES, TerminalState
from sessions_app.web.shell.dialogs import done, requester_of


@require_http_methods(["GET", "POST"])
@requires(Need.STAFF)
def dialog(request: HttpRequest, host_id: UUID, name: str) -> HttpResponse:
    host, error = get_object_or_404(Host, id=host_id), ""
    if "close" in request.POST:
        if terminal := sign_in_of(name, host_id):
            with suppress(NotFound):
                close_terminal(requester_of(request), terminal.id)
        return trigger_client_event(done(), "agents-changed")
    if not (agent := all_agents().get(name)):
        raise Http404
    if request.method == "POST":
        try:
            begin_sign_in(requester_of(request), name, host_id, "with_code" in request.POST)
        except Refusal as refusal:
            error = refusal.message
    terminal = sign_in_of(name, host_id)
    # One that ended while the dialog was closed is no news.
    if terminal and terminal.state == TerminalState.ENDED and request.method == "GET":
        terminal = None
    context = {"agent": agent, "host": host, "terminal": terminal, "minutes": SIGN_IN_MINUTES}
    return render(request, "agents/sign_in.html", {**context, "error": error})


@require_safe
@requires(Need.STAFF)
def outcome(request: HttpRequest, host_id: UUID, name: str) -> HttpResponse:
    """There is no content until it has ended."""
    host, terminal = get_object_or_404(Host, id=host_id), sign_in_of(name, host_id)
    if terminal and terminal.state != TerminalState.ENDED:
        return HttpResponse(status=204)
    context = {"agent": agent_named(name), "host": host, "terminal": terminal}
    return render(request, "agents/sign_in_outcome.html", context)
