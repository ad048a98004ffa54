"""Letting a sandbox, which has a loopback of its own, reach chosen ports of this machine's.

A few lines of Python go before the command. They listen on those ports inside the sandbox, and
hand the sockets out to us, who pass each connection on.
"""

import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sessions_app.processes.launcher import Command

LISTEN = """
import os, signal, socket, sys
way_out, ports, *command = sys.argv[1:]
with socket.socket(fileno=int(way_out)) as out:
    servers = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split()]
    socket.send_fds(out, [b"."], [server.fileno() for server in servers])
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execvp(command[0], command)
"""


@contextmanager
def reaching(ports: Sequence[int], command: Command) -> Iterator[Command]:
    if not (ports and command.sandbox):
        yield command
        return
    python = Path(sys.executable).resolve()
    shown = {*command.sandbox.toolchains, python.parent, Path(sys.base_prefix, "lib")}
    relay, (ours, theirs) = _Relay(), socket.socketpair()
    with theirs:
        relay.begin(relay.adopt, ours, ports)
        listening = [str(python), "-IS", "-c", LISTEN, str(theirs.fileno())]
        try:
            yield replace(
                command,
                argv=[*listening, " ".join(map(str, ports)), *command.argv],
                sandbox=replace(command.sandbox, toolchains=shown),
                descriptors=[theirs.fileno()],
            )
        finally:
            relay.end()


class _Relay:
    """A thread for each socket, which ends when that is shut down."""

    def __init__(self) -> None:
        self._open: set[socket.socket] = set()
        self._ended = False

    def begin(self, serve: Callable[..., None], own: socket.socket, *more: object) -> None:
        def run() -> None:
            with own, suppress(OSError):
                if not self._ended:
                    serve(own, *more)
            self._open.discard(own)

        self._open.add(own)
        threading.Thread(target=run, name="ports", daemon=True).start()

    def end(self) -> None:
        self._ended = True
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def adopt(self, channel: socket.socket, ports: Sequence[int]) -> None:
        while descriptors := socket.recv_fds(channel, 1, len(ports))[1]:
            for descriptor, port in zip(descriptors, ports, strict=True):
                self.begin(self._accept, socket.socket(fileno=descriptor), port)

    def _accept(self, server: socket.socket, port: int) -> None:
        while True:
            self.begin(self._connect, server.accept()[0], port)

    def _connect(self, inside: socket.socket, port: int) -> None:
        with socket.create_connection(("localhost", port)) as outside:
            self.begin(_copy, outside.dup(), inside.dup())
            _copy(inside, outside.dup())


def _copy(source: socket.socket, target: socket.socket) -> None:
    with target:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            while data := source.recv(65536):
                target.sendall(data)
        finally:
            target.shutdown(socket.SHUT_WR)
