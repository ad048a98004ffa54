"""What a service needs beyond what any terminal gets."""

import time
from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from django.db import transaction

from orca_web.platform.config import Config
from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions import jobs, services
from sessions_app.models import Chat, HostJob, Terminal, Worktree
from sessions_app.processes.launcher import Command
from sessions_app.processes.listeners import is_taken
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.process_tree import end_tree
from sessions_app.processes.scripts import strict
from sessions_app.processes.servers import end_server
from sessions_app.processes.socket_tables import as_ports, listeners_beside
from sessions_app.processes.tmux import TmuxError, terminal_mark
from sessions_app.queries.servers import servers_in
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.services import name_of
from sessions_app.rules.terminals import TerminalState
from sessions_app.runtime.jobs.work import Work

GRACE = 12  # seconds; Docker gives its containers 10
MIRROR_PATIENCE = 8  # seconds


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


def as_service(work: Work, command: Command, worktree: Worktree, terminal: Terminal) -> Command:
    """It runs in bash, as the setup command does, since a whole team shares it."""
    port = services.give_port(worktree, terminal.name)
    _require_free(work, worktree, port)
    environment = {**command.environment, "PORT": str(port), "WORKTREE_PORT": str(port)}
    return replace(command, argv=strict(terminal.command), environment=environment)


def _require_free(work: Work, worktree: Worktree, port: int) -> None:
    """On both sides of the sandbox. A mirror goes only a moment after its server."""
    config = work.context.config
    holder = Loopback.of(config, worktree.id).pid()
    deadline = time.monotonic() + (MIRROR_PATIENCE if holder else 0)
    while is_taken(port) or (holder and port in as_ports(listeners_beside(holder))):
        if why := _whose(worktree, port, config):
            raise Refusal("port_taken", why)
        if time.monotonic() >= deadline:
            words = _("Port %(port)d is taken by another program on %(host)s. End that first.")
            raise Refusal("port_taken", words % {"port": port, "host": worktree.repository.host})
        time.sleep(0.1)


def _whose(worktree: Worktree, port: int, config: Config) -> str:
    for server, owner in servers_in(worktree.id, config):
        if port in server.ports:
            if isinstance(owner, Chat):
                words = _("Port %(port)d is taken by %(name)s, which an agent started here.")
            else:
                words = _("Port %(port)d is taken by %(name)s, which runs in a terminal here.")
            taken = words % {"port": port, "name": name_of(server.command)}
            return f"{taken} {_('Stop that first.')}"
    return ""


def confine_all(work: Work) -> None:
    """A service that runs outside would load whatever is written in the sandbox from now on."""
    for terminal in services.unconfined(work.worktree):
        while HostJob.objects.open().filter(host=terminal.host_id, key=terminal.job_key).exists():
            work.pause(0.05)  # it may be starting
        wanted = Terminal.objects.filter(id=terminal.id, stopped=False)
        again = wanted.exclude(state=TerminalState.ENDED).exists()
        with suppress(TmuxError):
            work.context.tmux.stop(terminal.session, GRACE)
        end_tree(terminal_mark(terminal.session))
        services.replace_with_confined(terminal, start=again and wanted.exists())


def stop_server(work: Work) -> None:
    servers = [each for each, _owner in servers_in(UUID(work["worktree"]), work.context.config)]
    for server in servers:
        if server.listener.pid == work["pid"]:
            end_server(server, servers, GRACE)
