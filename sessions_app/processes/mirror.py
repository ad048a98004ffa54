"""Making some ports the same on this machine's loopback and on a sandbox's.

A port is mirrored only while a server listens on one side and none on the other, since a mirror
keeps a server from that port. Our own listeners are never taken for servers, so there is no loop.
"""

import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from sessions_app.processes.loopback import Loopback
from sessions_app.processes.relay import Relay
from sessions_app.processes.socket_tables import Listener, Ports, as_ports, sockets_of

Opener = Callable[[int, str], socket.socket]  # given a port and an address


class Mirror:
    def __init__(self, loopback: Loopback, ports: set[int]) -> None:
        self.ports, self._relay = ports, Relay()
        self._outward = _Side(self._relay, _listen_here, loopback.connect)
        self._inward = _Side(self._relay, loopback.listen, _connect_here)

    def match(self, inside: Iterable[Listener], outside: Iterable[Listener]) -> None:
        """Takes all that listens on each side."""
        within, without = ([e for e in side if e.port in self.ports] for side in (inside, outside))
        ours = sockets_of(os.getpid()) if within else set()  # bridges too
        ours |= self._inward.made
        there = as_ports(each for each in within if each.inode not in ours)
        here = as_ports(each for each in without if each.inode not in self._outward.made)
        bridged = {each.port for each in within if each.inode in ours - self._inward.made}
        outward = {port: there[port] for port in there.keys() - here.keys()}
        inward = {port: here[port] for port in here.keys() - there.keys() - bridged}
        self._outward.keep_only(outward)
        self._inward.keep_only(inward)
        self._outward.open(outward)
        self._inward.open(inward)

    def end(self) -> None:
        self._relay.end()


class _Side:
    """Our listeners on one side, which lead to the other."""

    def __init__(self, relay: Relay, listen: Opener, connect: Opener) -> None:
        self._relay, self._listen, self._connect = relay, listen, connect
        self._servers: dict[int, list[socket.socket]] = {}
        self._targets: Ports = {}
        self.made: set[int] = set()  # inodes; a table that was read earlier may list a closed one

    def keep_only(self, targets: Ports) -> None:
        """Connections that are under way go on."""
        self._targets = targets
        for port in self._servers.keys() - targets.keys():
            for server in self._servers.pop(port):
                with suppress(OSError):
                    server.shutdown(socket.SHUT_RDWR)

    def open(self, targets: Ports) -> None:
        for port in targets.keys() - self._servers.keys():
            for address in ("127.0.0.1", "::1"):
                with suppress(OSError):  # it has just been taken, or there is no IPv6
                    server = self._listen(port, address)
                    self.made.add(os.fstat(server.fileno()).st_ino)
                    self._servers.setdefault(port, []).append(server)
                    self._relay.forward(server, partial(self._reach, port))

    def _reach(self, port: int) -> socket.socket:
        for address in self._targets.get(port, ()):
            with suppress(OSError):
                return self._connect(port, address)
        raise ConnectionRefusedError


def _listen_here(port: int, address: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family)


def _connect_here(port: int, address: str) -> socket.socket:
    return socket.create_connection((address, port))
