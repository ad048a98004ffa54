"""Finding the servers among the processes that bear some marks, and ending one of them alone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from sessions_app.processes.listeners import LOOPBACK
from sessions_app.processes.offspring import OFFSPRING
from sessions_app.processes.process_tree import end_processes

GONE = (psutil.Error, OSError)
Ports = dict[int, tuple[str, ...]]  # with the loopback addresses that may lead to each


@dataclass(frozen=True)
class Server:
    mark: str
    head: psutil.Process  # the topmost process that is there for it alone, such as `npm run`
    listener: psutil.Process
    ports: Ports

    @property
    def command(self) -> list[str]:
        with suppress(*GONE):
            return self.listener.cmdline()
        return []

    @property
    def output_file(self) -> Path | None:
        with suppress(*GONE):
            files = {file.fd: Path(file.path) for file in self.listener.open_files()}
            return files.get(1) or files.get(2)
        return None


def find_servers(marks: Mapping[str, int | None]) -> list[Server]:
    """Each mark comes with its agent's pid, if it is an agent's.

    An agent gives each command a session of its own. What listens in the agent's session is part
    of the agent, as OpenCode's API and an MCP server are, and is left out.
    """
    servers: dict[int, Server] = {}  # by the pid of its listener
    tree = _Tree(marks)
    for pid in sorted(tree.members, key=tree.depth):
        mark = tree.members[pid]
        with suppress(*GONE):
            listener = psutil.Process(pid)
            if tree.sessions[pid] == marks[mark] or not (ports := ports_of(listener)):
                continue
            # The workers of one server share its sockets.
            if not any(ports.items() & each.ports.items() for each in servers.values()):
                holds_terminal = [] if marks[mark] else [tree.sessions[pid]]
                head = tree.head_of(pid, below={*servers, *holds_terminal})
                servers[pid] = Server(mark, head, listener, ports)
    return sorted(servers.values(), key=lambda server: min(server.ports))


def end_server(server: Server, others: Iterable[Server], grace: float) -> None:
    """After `a & b`, a shell may have made `a` a child of `b`. It is spared all the same."""
    family = _family(server.head)
    for other in others:
        if other.head in family - {server.head}:
            family -= _family(other.head)
    end_processes(family, grace)


def _family(head: psutil.Process) -> set[psutil.Process]:
    with suppress(*GONE):
        return {head, *head.children(recursive=True)}
    return set()


def ports_of(process: psutil.Process) -> Ports:
    ports: Ports = {}
    for socket in process.net_connections("tcp"):
        if socket.status == psutil.CONN_LISTEN and socket.laddr and socket.laddr.ip in LOOPBACK:
            ports[socket.laddr.port] = ports.get(socket.laddr.port, ()) + LOOPBACK[socket.laddr.ip]
    return ports


class _Tree:
    """One look at every process."""

    def __init__(self, marks: Mapping[str, int | None]) -> None:
        self.sessions: dict[int, int] = {}
        self._parents: dict[int, int] = {}
        self._children = defaultdict(list)
        for pid in psutil.pids() if marks else ():
            with suppress(*GONE):
                if session := os.getsid(pid):  # the kernel's threads have none
                    self.sessions[pid], self._parents[pid] = session, psutil.Process(pid).ppid()
                    self._children[self._parents[pid]].append(pid)
        noted = {root.pid: mark for mark in marks for root in OFFSPRING.roots(mark)}

        @cache
        def mark_of(pid: int) -> str | None:
            """A process may clear its environment, or write its title over it."""
            if pid not in self._parents:
                return None
            with suppress(*GONE):
                if borne := marks.keys() & psutil.Process(pid).environ().keys():
                    return borne.pop()
            session, parent = self.sessions[pid], self._parents[pid]
            above = (mark_of(each) for each in (parent, session) if each != pid)
            return noted.get(session) or next(filter(None, above), None)

        self.members = {pid: mark for pid in self._parents if (mark := mark_of(pid))}

    def depth(self, pid: int) -> int:
        return 1 + self.depth(self._parents[pid]) if pid in self.members else 0

    def head_of(self, pid: int, below: set[int]) -> psutil.Process:
        """Or a watcher would start it again. A shell that a user types in has a group apart."""
        while (parent := self._parents[pid]) in self.members and parent not in below:
            if self._children[parent] != [pid] or os.getpgid(parent) != os.getpgid(pid):
                break
            pid = parent
        return psutil.Process(pid)
