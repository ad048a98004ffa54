"""What listens in a worktree. All of this runs on its host, and only when someone asks."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

import psutil

from orca_web.platform.config import Config
from orca_web.platform.text import hide, redact, secrets_in, storable
from sessions_app.models import Chat, Terminal, Worktree
from sessions_app.processes.command_logs import CommandLogs
from sessions_app.processes.listeners import answers
from sessions_app.processes.servers import GONE, Server, find_servers, ports_of
from sessions_app.processes.tmux import Tmux, terminal_mark
from sessions_app.rules.ports import block
from sessions_app.rules.services import LOG_SHOWN, name_of
from sessions_app.rules.terminals import TerminalKind, TerminalState

MOST_REMEMBERED = 100

_holders: dict[tuple[UUID, int], psutil.Process] = {}  # of the ports outside a worktree's block


@dataclass(frozen=True)
class FoundServer:
    pid: int
    name: str
    command: str
    ports: list[int]
    terminal: str  # the id of the one that it was started in, or else
    chat: str  # that of the chat whose agent started it
    log: str | None  # None unless its output reaches a file


@dataclass(frozen=True)
class Sighting:
    servers: list[FoundServer] = field(default_factory=list)
    # Services' ports on which something listens for them, as Docker does for a container.
    answering: list[int] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)  # by the id of a service's terminal


def owners_in(worktree_id: UUID) -> dict[str, Chat | Terminal]:
    """Whatever may have started a process there, by its mark."""
    chats = Chat.objects.filter(worktree=worktree_id).exclude(lease__pid=None)
    terminals = Terminal.objects.filter(worktree=worktree_id).exclude(state=TerminalState.OPENING)
    owners: dict[str, Chat | Terminal] = {c.lease.mark: c for c in chats.select_related("lease")}
    return owners | {terminal_mark(terminal.session): terminal for terminal in terminals}


def servers_in(worktree_id: UUID) -> list[tuple[Server, Chat | Terminal]]:
    owners = owners_in(worktree_id)
    marks = {m: each.lease.pid if isinstance(each, Chat) else None for m, each in owners.items()}
    return [(server, owners[server.mark]) for server in find_servers(marks)]


def look(worktree: Worktree, config: Config, with_logs: bool) -> Sighting:
    servers = [_describe(*found, config, with_logs) for found in servers_in(worktree.id)]
    services = worktree.terminals.filter(kind=TerminalKind.SERVICE)
    held = {port for server in servers for port in server.ports}
    running = {each.name for each in services if each.state == TerminalState.RUNNING}
    silent = {port for name, port in worktree.service_ports.items() if name in running} - held
    tmux = Tmux(config.data.tmux_socket, config.user_environment)
    logs = {str(each.id): tmux.text_of(each.session) for each in services if with_logs}
    return Sighting(
        servers,
        list(filter(answers, silent)),
        {terminal: storable(log[-LOG_SHOWN:]) for terminal, log in logs.items()},
    )


def preview_addresses(worktree: Worktree, port: int, config: Config) -> list[str]:
    """The loopback addresses to try for that port, or none if the port is not this worktree's.

    Call it from a thread, for each connection.
    """
    if worktree.is_gone or port in _orcas_ports(config):
        return []
    if port in block(worktree.port):
        return ["127.0.0.1", "::1"]
    # A page opens many connections, and asking one process is much quicker than asking them all.
    with suppress(KeyError, *GONE):
        if (holder := _holders[worktree.id, port]).is_running():
            return list(ports_of(holder)[port])
    for server, _owner in servers_in(worktree.id):
        if port in server.ports:
            if len(_holders) >= MOST_REMEMBERED:
                _holders.clear()
            _holders[worktree.id, port] = server.listener
            return list(server.ports[port])
    return []


def _orcas_ports(config: Config) -> set[int | None]:
    """The tool server's is ephemeral, and so in no block."""
    urls = [config.public_url, config.redis_url, config.database_url]
    with suppress(OSError):
        urls.append(config.data.address.read_text().strip())
    return {urlsplit(url).port for url in urls}


def _describe(
    server: Server, owner: Chat | Terminal, config: Config, with_log: bool
) -> FoundServer:
    secrets = owner.profile.secrets if isinstance(owner, Chat) else []
    command, file = server.command, server.output_file
    if isinstance(owner, Chat):
        file = file or CommandLogs(config.data, server.mark).of(server.listener)
    shown = redact(shlex.join(command), [*secrets, *secrets_in(config.user_environment)])
    return FoundServer(
        pid=server.listener.pid,
        name=storable(name_of(command)),
        command=storable(shown[:500]),
        ports=sorted(server.ports),
        terminal=str(owner.id) if isinstance(owner, Terminal) else "",
        chat=str(owner.id) if isinstance(owner, Chat) else "",
        log=(storable(hide(_tail(file), secrets)) if with_log else "") if file else None,
    )


def _tail(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        start = file.seek(max(os.fstat(file.fileno()).st_size - LOG_SHOWN, 0))
        text = file.read(LOG_SHOWN).decode(errors="replace")
        return text.partition("\n")[2] if start else text  # the cut could leave half a secret
    return ""
