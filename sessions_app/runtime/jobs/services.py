"""What a service needs beyond what any terminal gets."""

from dataclasses import replace
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from sessions_app import job_kinds
from sessions_app.actions import jobs, services
from sessions_app.models import Chat, Terminal, Worktree
from sessions_app.processes.launcher import Command
from sessions_app.processes.listeners import is_taken
from sessions_app.processes.scripts import strict
from sessions_app.processes.servers import end_server
from sessions_app.queries.servers import servers_in
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.services import name_of
from sessions_app.runtime.jobs.work import Work

GRACE = 12  # seconds; Docker gives its containers 10


def await_setup(work: Work) -> None:
    """The jobs that it waited behind have ended."""
    if not (terminal := Terminal.objects.filter(id=UUID(work["terminal"])).first()):
        return
    setups = work.worktree.jobs.filter(kind=job_kinds.SETUP, ended_at__gt=terminal.created_at)
    if (last := setups.order_by("ended_at").last()) and last.state == HostJobState.FAILED:
        raise Refusal("setup_failed", _("It was not started. %(why)s") % {"why": last.error})
    with transaction.atomic():
        services.start_when_set_up(work.worktree, terminal)
        jobs.finish(work.job)


def as_service(command: Command, worktree: Worktree, terminal: Terminal) -> Command:
    """It runs in bash, as the setup command does, since a whole team shares it."""
    port = services.give_port(worktree, terminal.name)
    if is_taken(port):
        raise Refusal("port_taken", _why_taken(worktree, port))
    environment = {**command.environment, "PORT": str(port), "WORKTREE_PORT": str(port)}
    return replace(command, argv=strict(terminal.command), environment=environment)


def _why_taken(worktree: Worktree, port: int) -> str:
    for server, owner in servers_in(worktree.id):
        if port in server.ports:
            if isinstance(owner, Chat):
                words = _("Port %(port)d is taken by %(name)s, which an agent started here.")
            else:
                words = _("Port %(port)d is taken by %(name)s, which runs in a terminal here.")
            taken = words % {"port": port, "name": name_of(server.command)}
            return f"{taken} {_('Stop that first.')}"
    words = _("Port %(port)d is taken by another program on %(host)s. End that first.")
    return words % {"port": port, "host": worktree.repository.host}


def stop_server(work: Work) -> None:
    servers = [server for server, _owner in servers_in(UUID(work["worktree"]))]
    for server in servers:
        if server.listener.pid == work["pid"]:
            end_server(server, servers, GRACE)
