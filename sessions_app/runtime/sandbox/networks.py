"""This worker's ways into and out of each worktree's own loopback."""

import socket
import threading
from dataclasses import dataclass, field
from functools import partial
from uuid import UUID

from orca_web.platform.config import Config
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.relay import Relay
from sessions_app.runtime.sandbox.folders import SandboxFolder

PROXY_PORT = 3128  # inside, for whatever is not an agent


@dataclass
class Network:
    worktree_id: UUID
    loopback: Loopback
    pid: int  # of its holder
    relay: Relay = field(default_factory=Relay)
    _bridged: set[int] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def bridge_in(self, port: int) -> None:
        """That port inside then leads to the same port of this machine."""
        with self._lock:
            if port not in self._bridged:
                outside = partial(socket.create_connection, ("localhost", port))
                self.relay.forward(self.loopback.listen(port), outside)
                self._bridged.add(port)


class Networks:
    """Its methods block, and may be called from any thread."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._open: dict[UUID, Network] = {}

    def of(self, worktree_id: UUID) -> Network:
        """Starts it if need be. Raises OSError if that cannot be done."""
        folder = SandboxFolder.of(self._config, worktree_id)
        folder.create()
        loopback = folder.loopback
        with loopback.locked():
            pid = loopback.pid() or loopback.start(self._config.user_environment)
            known = self._open.get(worktree_id)
            if not (known and known.pid == pid):
                self._open[worktree_id] = Network(worktree_id, loopback, pid)
            return self._open[worktree_id]

    def open(self) -> list[Network]:
        return list(self._open.values())

    def forget(self, ended: Network) -> None:
        ended.relay.end()
        if self._open.get(ended.worktree_id) is ended:
            del self._open[ended.worktree_id]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].relay.end()
