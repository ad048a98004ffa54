"""The agents' part of the settings."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from uuid import UUID

from django.db import OperationalError
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import retarget, trigger_client_event

from sessions_app.access import Need, access_of, requires
from sessions_app.actions import agents
from sessions_app.actions.ledger import Requester
from sessions_app.models import AgentProfile, all_agents
from sessions_app.providers.agents import Agent
from sessions_app.providers.registry import PRESETS, PROTOCOLS
from sessions_app.queries import host_calls, hosts
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.web.api.refusals import as_refusal
from sessions_app.web.shell.dialogs import requester_of

KEPT = "••••••"  # stands for a stored value
COMMENT = re.compile(r"""^("(?:[^"\\]|\\.)*"|'[^']*'|[^"'\s]+)\s+#.*""")
HOME = re.compile(r"""^("?)\$(?:HOME|\{HOME\})/""")
# Only where a path would have one, since a password may have a "$" anywhere.
EXPANSION = re.compile(r"""(?:^"?|:)\$(?:[({]|[A-Z_][A-Z\d_]*(?:[/:"]|$))""")


@require_safe
@requires(Need.NO_ROLE)
def listing(request: HttpRequest) -> HttpResponse:
    return _list(request)


@require_safe
@requires(Need.NO_ROLE)
def standing(request: HttpRequest) -> HttpResponse:
    agent = _agent(request.GET.get("agent") or next(iter(PRESETS)))
    among = access_of(request).hosts()
    with suppress(ValueError):  # the composer names a worktree or a repository, not a host
        place = UUID(request.GET.get("place", "").partition(":")[2])
        among = among.filter(Q(repositories=place) | Q(repositories__worktrees=place))
    try:
        host = hosts.find_host(request.GET.get("host"), among)
        found = {"host": host.id, **asdict(host_calls.check_agent.ask(host, agent.name))}
    except Refusal as refusal:
        found = {"state": "unknown", "cause": refusal.message}
    return render(request, "agents/standing.html", {"agent": agent, **found})


@sensitive_post_parameters()
@requires(Need.STAFF)
def profile(request: HttpRequest, name: str = "") -> HttpResponse:
    if request.method == "POST":
        return _change(request, partial(_save, request, name))
    context: dict[str, object] = {"protocols": PROTOCOLS.values(), "kept": KEPT, "rows": 4}
    if name:
        agent = _agent(name)
        context |= {
            "agent": agent,
            "arguments": shlex.join(agent.arguments),
            "environment": "".join(f"{variable}={KEPT}\n" for variable, _value in agent.variables),
            "rows": min(max(4, len(agent.variables) + 1), 12),
            "is_preset": name in PRESETS,
            "is_stored": AgentProfile.objects.filter(name=name).exists(),
        }
    return render(request, "agents/profile.html", context)


@require_POST
@requires(Need.STAFF)
def remove(request: HttpRequest, name: str) -> HttpResponse:
    return _change(request, lambda requester: agents.remove_agent(requester, name))


def _agent(name: str) -> Agent:
    if agent := all_agents().get(name):
        return agent
    raise Http404


def _list(request: HttpRequest) -> HttpResponse:
    context = {"agents": all_agents().values(), "hosts": access_of(request).hosts()}
    return render(request, "agents/list.html", context)


def _change(request: HttpRequest, act: Callable[[Requester], object]) -> HttpResponse:
    try:
        act(requester_of(request))
    except (Refusal, OperationalError) as error:
        # Only the error is drawn: the form stays as it was typed, and no secret is sent back.
        refused = render(request, "agents/refusal.html", {"refusal": as_refusal(error)})
        refused["HX-Reswap"] = "innerHTML scroll:#dialog:bottom"
        return retarget(refused, "#dialog [data-errors]")
    return trigger_client_event(_list(request), "agents-changed")


def _save(request: HttpRequest, name: str, requester: Requester) -> object:
    typed = request.POST
    command = typed.get("command", "").strip()
    # A path may have spaces in it. Anything else with a space is a whole command line.
    words = [command] if command.startswith(("/", "~")) else _words(command, _("the command"))
    words = [*(words or [""]), *_words(typed.get("arguments", ""), _("the arguments"))]
    variables = read_variables(typed.get("environment", ""))
    changes = agents.Changes(typed.get("label", ""), words[0], words[1:], variables)
    if name:
        return agents.change_agent(requester, name, changes)
    return agents.add_agent(requester, typed.get("protocol", ""), changes)


def _words(text: str, what: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        message = _("A quote is left open in %(what)s.") % {"what": what}
        raise BadInput("bad_command", message) from None


def read_variables(text: str) -> dict[str, str | None]:
    """Lines as they stand in a shell's profile or a .env file."""
    variables: dict[str, str | None] = {}
    for number, whole in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        line = whole.strip().removeprefix("export ")
        if not line or line.startswith("#"):
            continue
        name, equals, value = (part.strip() for part in line.partition("="))
        value = HOME.sub(r"\1~/", COMMENT.sub(r"\1", value))
        if not equals or (KEPT[0] in value and value != KEPT):
            message = _(
                "Line %(number)d of the environment must be NAME=value, with a whole value."
            )
            raise BadInput("bad_variable", message % {"number": number})
        # A saved value is never shown, so nobody could see later that it was taken literally.
        if not value.startswith("'") and EXPANSION.search(value):
            message = _(
                "Line %(number)d of the environment has a $ that Orca cannot expand. "
                "Write the value out, or put it in single quotes to keep it as it is."
            )
            raise BadInput("bad_variable", message % {"number": number})
        if value.startswith(("'", '"')):
            value = " ".join(_words(value, _("line %(number)d") % {"number": number}))
        variables[name] = None if value == KEPT else value
    return variables
