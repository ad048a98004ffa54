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
from sessions_app.processes.socket_tables import Ports, as_ports, listeners_beside, sockets_of

GONE = (psutil.Error, OSError)


@dataclass(frozen=True)
class Server:
    mark: str
    head: psutil.Process  # the topmost process that is there for it alone, such as `npm run`
    listener: psutil.Process
    ports: Ports
    confined: bool  # its ports are those of its sandbox's loopback

    @property
    def command(self) -> list[str]:
        with suppress(*GONE):
            return self.listener.cmdline()
        return []

    @property
    def output_file(self) -> Path | None:
        if self.confined:  # its paths mean other files out here
            streams = (Path(f"/proc/{self.listener.pid}/fd/{number}") for number in (1, 2))
            return next(filter(os.path.isfile, streams), None)
        with suppress(*GONE):
            files = {file.fd: Path(file.path) for file in self.listener.open_files()}
            return files.get(1) or files.get(2)
        return None


def find_servers(marks: Mapping[str, int | None], holder: int | None = None) -> list[Server]:
    """Each mark comes with its agent's pid, if it is an agent's. `holder` is their `Loopback`'s.

    An agent gives each command a session of its own. What listens in the agent's session is part
    of the agent, as OpenCode's API and an MCP server are, and is left out.
    """
    servers: dict[int, Server] = {}  # by the pid of its listener
    tree = _Tree(marks)
    inside = ports_inside(holder, tree.members) if holder else {}
    for pid in sorted(tree.members, key=tree.depth):
        mark = tree.members[pid]
        with suppress(*GONE):
            listener, confined = psutil.Process(pid), pid in inside
            # A sandboxed agent's session is led by the child of the bubblewrap that we started.
            leader = tree.parents.get(tree.sessions[pid], 0) if confined else tree.sessions[pid]
            if leader == marks[mark] or not (ports := inside.get(pid) or ports_of(listener)):
                continue
            beside = (each for each in servers.values() if each.confined == confined)
            # The workers of one server share its sockets.
            if not any(ports.items() & each.ports.items() for each in beside):
                holds_terminal = [] if marks[mark] else [tree.sessions[pid]]
                head = tree.head_of(pid, below={*servers, *holds_terminal})
                servers[pid] = Server(mark, head, listener, ports, confined)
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


def ports_inside(holder: int, pids: Iterable[int]) -> dict[int, Ports]:
    """Of those that listen on a sandbox's loopback.

    It leaves out a port on which any other listens too, as our bridges to this machine do.
    """
    listeners = listeners_beside(holder)
    sockets = {pid: sockets_of(pid) for pid in pids} if listeners else {}
    held = set().union(*sockets.values())
    shared = {each.port for each in listeners if each.inode not in held}
    theirs = [each for each in listeners if each.port not in shared]
    ports = {pid: as_ports(e for e in theirs if e.inode in own) for pid, own in sockets.items()}
    return {pid: found for pid, found in ports.items() if found}


class _Tree:
    """One look at every process."""

    def __init__(self, marks: Mapping[str, int | None]) -> None:
        self.sessions: dict[int, int] = {}
        self.parents: dict[int, int] = {}
        self._children = defaultdict(list)
        for pid in psutil.pids() if marks else ():
            with suppress(*GONE):
                if session := os.getsid(pid):  # the kernel's threads have none
                    self.sessions[pid], self.parents[pid] = session, psutil.Process(pid).ppid()
                    self._children[self.parents[pid]].append(pid)
        noted = {root.pid: mark for mark in marks for root in OFFSPRING.roots(mark)}

        @cache
        def mark_of(pid: int) -> str | None:
            """A process may clear its environment, or write its title over it."""
            if pid not in self.parents:
                return None
            with suppress(*GONE):
                if borne := marks.keys() & psutil.Process(pid).environ().keys():
                    return borne.pop()
            session, parent = self.sessions[pid], self.parents[pid]
            above = (mark_of(each) for each in (parent, session) if each != pid)
            return noted.get(session) or next(filter(None, above), None)

        self.members = {pid: mark for pid in self.parents if (mark := mark_of(pid))}

    def depth(self, pid: int) -> int:
        return 1 + self.depth(self.parents[pid]) if pid in self.members else 0

    def head_of(self, pid: int, below: set[int]) -> psutil.Process:
        """Or a watcher would start it again. A shell that a user types in has a group apart."""
        while (parent := self.parents[pid]) in self.members and parent not in below:
            if self._children[parent] != [pid] or os.getpgid(parent) != os.getpgid(pid):
                break
            pid = parent
        return psutil.Process(pid)
