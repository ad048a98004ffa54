"""This worker's ways into and out of each worktree's own loopback."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import UUID

from orca_web.platform.config import Config
from orca_web.platform.english import _
from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app.processes.loopback import Loopback
from sessions_app.processes.relay import Relay
from sessions_app.runtime.sandbox.bridges import Bridges
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.gate import Gate, Lists, Query, User, Wants, read_lists

PROXY_PORT = 3128  # inside, for whatever is not an agent


@dataclass(eq=False)
class WayOut:
    """A proxy's port, and the bridges that last as long."""

    network: "Network"
    gate: Gate
    relay: Relay
    port: int = 0

    def close(self) -> None:
        self.relay.end()
        self.network.ways_out.discard(self)
        self.network.bridges.keep(self, [])


@dataclass
class Network:
    worktree_id: UUID
    loopback: Loopback
    pid: int  # of its holder
    lists: Lists
    relay: Relay = field(default_factory=Relay)
    ways_out: set[WayOut] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.bridges = Bridges(self.loopback, self.relay, taken=PROXY_PORT)

    def way_out(
        self, wants: Wants, users: Mapping[str, str], user: User | None = None, port: int = 0
    ) -> WayOut:
        from sessions_app.runtime.sandbox.proxy import Proxy  # an idle worker has no use for h11

        way = WayOut(self, Gate(self.lists, wants, user), Relay(self.relay))
        self.ways_out.add(way)
        try:
            self.bridges.keep(way, wants.own)  # first, since a free port might be one of these
            server = self.loopback.listen(port)
            way.port = server.getsockname()[1]
            Proxy(way.relay, way.gate, users).serve(server)
        except OSError:
            way.close()
            raise
        return way

    def follow_lists(self) -> None:
        """As they were last read."""
        for way in self.ways_out.copy():
            way.gate.follow_lists()
        self.bridges.keep("lists", [*self.lists.named, *self.lists.indexes])


class Networks:
    """Its methods block, and may be called from any thread."""

    def __init__(self, config: Config, query: Query) -> None:
        self._config, self._query = config, query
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
                self._open[worktree_id] = self._opened(worktree_id, loopback, pid)
                if known:
                    known.relay.end()
            return self._open[worktree_id]

    @contextmanager
    def kept(self, worktree_id: UUID) -> Iterator[Network]:
        """For preparing a command. Once a network has ended, its scratch folders are cleared."""
        network = self.of(worktree_id)
        with network.loopback.kept():
            yield network

    def open(self) -> list[Network]:
        return list(self._open.values())

    def forget(self, ended: Network) -> None:
        ended.relay.end()
        if self._open.get(ended.worktree_id) is ended:
            del self._open[ended.worktree_id]

    def follow_lists(self) -> None:
        networks = self.open()
        with suppress(*DATABASE_OUTAGES):
            self._query(read_lists, [each.lists for each in networks])
        for each in networks:
            each.follow_lists()

    def refusals(self, worktree_id: UUID, since: float) -> str:
        """A sentence to add to a failure, if anything was refused since that `time.monotonic`."""
        network = self._open.get(worktree_id)
        if not (network and (refused := network.lists.refused_since(since))):
            return ""
        words = _("The sandbox refused %(names)s. The repository's settings can allow that.")
        return " " + words % {"names": ", ".join(map(str, refused[:5]))}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].relay.end()

    def _opened(self, worktree_id: UUID, loopback: Loopback, pid: int) -> Network:
        network = Network(worktree_id, loopback, pid, Lists(worktree_id, self._query))
        network.way_out(Wants(), self._config.user_environment, port=PROXY_PORT)
        return network
