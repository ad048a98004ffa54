"""Ports of this machine's loopback that a worktree's sandboxes have on their own."""

import socket
import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import partial

from sessions_app.processes.loopback import Loopback
from sessions_app.processes.relay import Relay
from sessions_app.rules.domains import Domain


class Bridges:
    def __init__(self, loopback: Loopback, relay: Relay, taken: int) -> None:
        """The `taken` port is never bridged."""
        self._loopback, self._relay, self._taken = loopback, relay, taken
        self._wanted: dict[Hashable, set[Domain]] = {}
        self._open: dict[Domain, Relay] = {}
        self._lock = threading.Lock()

    def keep(self, holder: Hashable, domains: Iterable[Domain]) -> None:
        """Those that are loopback take the place of what this holder wanted before.

        A port that something inside listens on is left to that, and tried again next time.
        """
        with self._lock:
            self._wanted[holder] = {
                Domain("localhost", each.port) if each.host == "127.0.0.1" else each
                for each in domains
                if each.is_loopback and each.port != self._taken
            }
            if not self._wanted[holder]:
                del self._wanted[holder]
            wanted = set().union(*self._wanted.values())
            for each in self._open.keys() - wanted:
                self._open.pop(each).end()
            for each in wanted - self._open.keys():
                with suppress(OSError):
                    self._open[each] = self._bridge(each)

    def _bridge(self, to: Domain) -> Relay:
        assert to.port
        server = self._loopback.listen(to.port, to.host if to.address else "127.0.0.1")
        relay = Relay(self._relay)
        relay.forward(server, partial(socket.create_connection, (to.host, to.port)))
        return relay
