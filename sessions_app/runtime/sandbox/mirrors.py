"""Mirroring the block of ports of each worktree whose sandbox has a live network.

Of a host's workers, only the one that holds a worktree's lock mirrors it. Two would each take the
other's listeners for servers. The thread lasts only for as long as there is such a network.
"""

import logging
import os
import threading
from dataclasses import dataclass, field
from typing import IO, Any
from uuid import UUID

import psutil

from orca_web.platform.config import Config
from orca_web.platform.data_folder import try_lock
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.mirror import Mirror
from sessions_app.processes.socket_tables import Listener, count_beside, listeners_beside
from sessions_app.queries.servers import orcas_ports
from sessions_app.rules.ports import block

logger = logging.getLogger(__name__)

LOOK_EVERY = 0.3  # seconds
TRUSTED_FOR = 15  # looks, since a count stays the same if one socket takes another's place


@dataclass
class _Table:
    """Of the namespace that a process is in."""

    pid: int
    listeners: set[Listener] = field(default_factory=set)
    _count: list[str] = field(default_factory=list)
    _age: int = 0

    def refresh(self, *, surely: bool = False) -> bool:
        """Returns whether it was read again."""
        count, self._age = count_beside(self.pid), self._age + 1
        if count == self._count and self._age < TRUSTED_FOR and not surely:
            return False
        self._count, self._age, self.listeners = count, 0, listeners_beside(self.pid)
        return True


@dataclass
class _Followed:
    loopback: Loopback
    holder: psutil.Process
    mirror: Mirror
    table: _Table
    lock: IO[Any] | None = None

    def look(self, outside: _Table, outside_is_new: bool) -> None:
        if just_locked := not self.lock:
            self.lock = try_lock(self.loopback.address.with_name("mirror.lock"))
            if not self.lock:
                return
            outside.refresh(surely=True)  # or it could list another worker's last listeners
        if self.table.refresh(surely=just_locked) or outside_is_new:
            self.mirror.match(self.table.listeners, outside.listeners)

    def end(self) -> None:
        self.mirror.end()
        if self.lock:
            self.lock.close()


class Mirrors:
    """Its methods may be called from any thread."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._followed: dict[UUID, _Followed] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._watching = False

    def follows(self, worktree_id: UUID) -> bool:
        return worktree_id in self._followed

    def follow(self, worktree_id: UUID, first_port: int | None, holder: int) -> None:
        """Until that holder of its network ends."""
        loopback = Loopback.of(self._config, worktree_id)
        ports = set(block(first_port)) - orcas_ports(self._config)
        with self._lock:
            known = self._followed.get(worktree_id)
            is_followed = known and known.holder.pid == holder and known.mirror.ports >= ports
            if is_followed or self._closed.is_set():
                return
            if known:
                known.end()
            mirror, table = Mirror(loopback, ports), _Table(holder)
            self._followed[worktree_id] = _Followed(loopback, psutil.Process(holder), mirror, table)
            if not self._watching:
                threading.Thread(target=self._watch, name="mirrors", daemon=True).start()
                self._watching = True

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            while self._followed:
                self._followed.popitem()[1].end()

    def _watch(self) -> None:
        outside = _Table(os.getpid())
        while not self._closed.wait(LOOK_EVERY):
            with self._lock:
                self._look(outside)
                if not self._followed:
                    self._watching = False
                    return

    def _look(self, outside: _Table) -> None:
        is_new = outside.refresh()
        for worktree_id, each in list(self._followed.items()):
            try:
                # Asking the holder would keep it alive, and a zombie has no tables.
                if each.holder.is_running() and count_beside(each.holder.pid):
                    each.look(outside, is_new)
                    continue
            except (OSError, RuntimeError) as error:  # its folder is gone, or no thread is left
                logger.warning("Stopped mirroring a worktree's ports: %s", error)
            self._followed.pop(worktree_id).end()
