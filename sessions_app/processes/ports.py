"""Letting a check's sandbox, which has a loopback of its own, reach chosen ports of ours.

A few lines of Python go before the command. They listen on those ports inside the sandbox, and
hand the sockets out to us, who pass each connection on.
"""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from sessions_app.processes.launcher import Command
from sessions_app.processes.relay import Relay
from sessions_app.processes.sandbox_signals import with_python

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
    sandbox, listening = with_python(command.sandbox, LISTEN)
    relay, (ours, theirs) = Relay(), socket.socketpair()
    with theirs:
        relay.begin(_adopt, ours, relay, ports)
        try:
            yield replace(
                command,
                argv=[*listening, str(theirs.fileno()), " ".join(map(str, ports)), *command.argv],
                sandbox=sandbox,
                descriptors=[*command.descriptors, theirs.fileno()],
            )
        finally:
            relay.end()


def _adopt(channel: socket.socket, relay: Relay, ports: Sequence[int]) -> None:
    while descriptors := socket.recv_fds(channel, 1, len(ports))[1]:
        for descriptor, port in zip(descriptors, ports, strict=True):
            outside = partial(socket.create_connection, ("localhost", port))
            relay.forward(socket.socket(fileno=descriptor), outside)
