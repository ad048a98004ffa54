"""A worktree's services: its run commands, and any server of its agents or its terminals."""

from dataclasses import dataclass, field, replace

from sessions_app.models import Terminal, Worktree
from sessions_app.queries import host_calls
from sessions_app.queries.servers import FoundServer, Sighting, owners_in
from sessions_app.rules.ports import block, in_order, share_out
from sessions_app.rules.services import QUIET_ENDS, ServiceState
from sessions_app.rules.terminals import TerminalKind, TerminalState


@dataclass(frozen=True)
class Service:
    name: str
    command: str
    state: ServiceState
    port: int | None  # where it listens, or else the one that it is given
    ports: list[int] = field(default_factory=list)  # all that it listens on
    origin: str = "run_command"  # or "agent", or "terminal"
    pid: int | None = None  # by which a server that is no run command is stopped
    chat: str | None = None
    terminal: str | None = None
    exit_status: int | None = None
    error: str | None = None
    log: str | None = None


def services_of(worktree: Worktree, *, with_logs: bool = False) -> list[Service]:
    """It asks the host, unless nothing can be running there."""
    terminals = worktree.terminals.filter(kind=TerminalKind.SERVICE)
    started = {terminal.name: terminal for terminal in terminals}
    seen = Sighting()
    if owners_in(worktree.id):
        seen = host_calls.look_for_servers.ask(worktree.repository.host, worktree.id, with_logs)
    commands = worktree.repository.run_commands
    ports = share_out(worktree.port, commands, worktree.service_ports)
    services = [
        Service(name, commands[name], ServiceState.STOPPED, ports.get(name))
        for name in in_order(commands)
    ]
    # One whose command has been taken away can still be stopped.
    for name in sorted(started.keys() - commands.keys()):
        services.append(Service(name, "", ServiceState.STOPPED, worktree.service_ports.get(name)))
    services = [
        _as_started(each, started[each.name], seen) if each.name in started else each
        for each in services
    ]
    ours = {str(terminal.id) for terminal in started.values()}
    return [
        *(each for each in services if each.name in commands or each.state != ServiceState.STOPPED),
        *(_as_found(server, worktree) for server in seen.servers if server.terminal not in ours),
    ]


def _as_started(service: Service, terminal: Terminal, seen: Sighting) -> Service:
    id_ = str(terminal.id)
    ports = sorted(port for each in seen.servers if each.terminal == id_ for port in each.ports)
    if service.port and service.port in seen.answering:
        ports.insert(0, service.port)
    service = replace(service, terminal=id_, log=seen.logs.get(id_), ports=ports)
    if ports:  # even if its command has ended, having put the server in the background
        port = service.port if service.port in ports else ports[0]
        return replace(service, command=terminal.command, state=ServiceState.RUNNING, port=port)
    if terminal.stopped:
        return service
    if terminal.state != TerminalState.ENDED:
        return replace(service, command=terminal.command, state=ServiceState.STARTING)
    failed = terminal.error or terminal.exit_status not in QUIET_ENDS
    state = ServiceState.FAILED if failed else ServiceState.STOPPED
    return replace(
        service, state=state, exit_status=terminal.exit_status, error=terminal.error or None
    )


def _as_found(server: FoundServer, worktree: Worktree) -> Service:
    return Service(
        server.name,
        server.command,
        ServiceState.RUNNING,
        next((port for port in server.ports if port in block(worktree.port)), server.ports[0]),
        server.ports,
        origin="agent" if server.chat else "terminal",
        pid=server.pid,
        chat=server.chat or None,
        terminal=server.terminal or None,
        log=server.log,
    )
