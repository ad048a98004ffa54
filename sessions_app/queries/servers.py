"""What listens in a worktree. All of this runs on its host, and only when someone asks."""

import os
import shlex
import stat
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from orca_web.platform.config import Config
from orca_web.platform.text import hide, redact, secrets_in, storable
from sessions_app.models import Chat, Terminal, Worktree
from sessions_app.processes.command_logs import CommandLogs
from sessions_app.processes.listeners import answers
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.servers import GONE, Server, find_servers, ports_inside, ports_of
from sessions_app.processes.tmux import Tmux, terminal_mark
from sessions_app.rules.ports import block
from sessions_app.rules.services import LOG_SHOWN, name_of
from sessions_app.rules.terminals import TerminalKind, TerminalState

MOST_REMEMBERED = 100

_holders: dict[tuple[UUID, int], Server] = {}  # of the ports outside a worktree's block


class Way(NamedTuple):
    address: str
    inside: Loopback | None = None  # or else it is this machine's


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


def servers_in(worktree_id: UUID, config: Config) -> list[tuple[Server, Chat | Terminal]]:
    owners = owners_in(worktree_id)
    marks = {m: each.lease.pid if isinstance(each, Chat) else None for m, each in owners.items()}
    holder = Loopback.of(config, worktree_id).pid()
    return [(server, owners[server.mark]) for server in find_servers(marks, holder)]


def look(worktree: Worktree, config: Config, with_logs: bool) -> Sighting:
    servers = [
        _describe(server, owner, config, with_logs and not _is_for_staff(owner, worktree))
        for server, owner in servers_in(worktree.id, config)
    ]
    services = worktree.terminals.filter(kind=TerminalKind.SERVICE)
    held = {port for server in servers for port in server.ports}
    running = {e.name for e in services if e.state == TerminalState.RUNNING and not e.confined}
    silent = {port for name, port in worktree.service_ports.items() if name in running} - held
    tmux = Tmux(config.data.tmux_socket, config.user_environment)
    logged = (each for each in services if with_logs and not _is_for_staff(each, worktree))
    logs = {str(each.id): tmux.text_of(each.session) for each in logged}
    return Sighting(
        servers,
        list(filter(answers, silent)),
        {terminal: storable(log[-LOG_SHOWN:]) for terminal, log in logs.items()},
    )


def _is_for_staff(owner: Chat | Terminal, worktree: Worktree) -> bool:
    is_unconfined = isinstance(owner, Terminal) and not owner.confined
    return is_unconfined and worktree.repository.sandbox_required


def preview_ways(worktree: Worktree, port: int, config: Config) -> list[Way]:
    """Where to try that port, or nowhere if it is not this worktree's.

    Call it from a thread, for each connection.
    """
    if worktree.is_gone or port in orcas_ports(config):
        return []
    loopback = Loopback.of(config, worktree.id)
    holder = loopback.pid()
    if port in block(worktree.port):
        sides = [loopback, None] if holder else [None]
        return [Way(address, side) for side in sides for address in ("127.0.0.1", "::1")]
    # A page opens many connections, and asking one process is much quicker than asking them all.
    with suppress(KeyError, *GONE):
        known = _holders[worktree.id, port]
        if (process := known.listener).is_running() and not known.confined:
            return [Way(address) for address in ports_of(process)[port]]
        if process.is_running() and holder:
            ports = ports_inside(holder, [process.pid])[process.pid]
            return [Way(address, loopback) for address in ports[port]]
    for server, _owner in servers_in(worktree.id, config):
        if port in server.ports:
            if len(_holders) >= MOST_REMEMBERED:
                _holders.clear()
            _holders[worktree.id, port] = server
            return [Way(each, loopback if server.confined else None) for each in server.ports[port]]
    return []


def orcas_ports(config: Config) -> set[int | None]:
    """The tool server's is ephemeral, and so in no block."""
    urls = [config.public_url, config.redis_url, config.database_url]
    with suppress(OSError):
        urls.append(config.data.address.read_text().strip())
    return {urlsplit(url).port for url in urls}


def _describe(
    server: Server, owner: Chat | Terminal, config: Config, with_log: bool
) -> FoundServer:
    secrets = owner.profile.secrets if isinstance(owner, Chat) else []
    command = server.command
    file = own_file = server.output_file
    if isinstance(owner, Chat):
        file = file or CommandLogs(config.data, server.mark).of(server.listener)
    shown = redact(shlex.join(command), [*secrets, *secrets_in(config.user_environment)])
    tail = _tail_of_confined if server.confined and own_file else _tail
    return FoundServer(
        pid=server.listener.pid,
        name=storable(name_of(command)),
        command=storable(shown[:500]),
        ports=sorted(server.ports),
        terminal=str(owner.id) if isinstance(owner, Terminal) else "",
        chat=str(owner.id) if isinstance(owner, Chat) else "",
        log=(storable(hide(tail(file), secrets)) if with_log else "") if file else None,
    )


def _tail_of_confined(stream: Path) -> str:
    """Only of a plain file that the sandbox could read too. It may swap the stream at any time."""
    with suppress(OSError), ExitStack() as cleanup:
        cleanup.callback(os.close, held := os.open(stream, os.O_PATH))
        facts, own = os.fstat(held), stat.S_IRUSR | stat.S_IWUSR
        is_own = facts.st_uid == os.geteuid() and facts.st_mode & own == own
        if stat.S_ISREG(facts.st_mode) and is_own and facts.st_size:
            return _tail(Path(f"/proc/self/fd/{held}"))
    return ""


def _tail(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        start = file.seek(max(os.fstat(file.fileno()).st_size - LOG_SHOWN, 0))
        text = file.read(LOG_SHOWN).decode(errors="replace")
        return text.partition("\n")[2] if start else text  # the cut could leave half a secret
    return ""
