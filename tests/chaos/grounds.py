"""Where a round is played: one `serve`, or a fleet."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from orca_web.platform.data_folder import DataFolder
from tests.support.product import Product
from tests.support.repositories import make_repository
from tests.support.servers.fleet import Fleet


class Laptop(Product):
    tls = None

    @property
    def worktrees(self) -> Path:
        return self.folder / "worktrees"

    def make_projects(self) -> list[dict]:
        return [{"path": str(make_repository(self.folder / "project"))}]

    def processes(self, kind: str) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):  # serve itself may be between two lives
            if pid := getattr(self.pids(), kind):
                return [psutil.Process(pid)]
        return []

    def count_of(self, kind: str) -> int:
        return 1

    def roots(self) -> list[psutil.Process]:
        return self.processes("serve")

    def has_started(self, worker: psutil.Process) -> bool:
        return DataFolder(self.folder / "data").heartbeat(worker.pid).exists()


class Cluster(Fleet):
    @property
    def worktrees(self) -> Path:
        return self.home / "worktrees"

    def make_projects(self) -> list[dict]:
        for host in self.hosts.values():
            make_repository(host.disk / "project")
        return [{"path": str(self.home / "project"), "host": name} for name in self.hosts]

    def processes(self, *kinds: str) -> list[psutil.Process]:
        found = []
        for service in self.services:
            with suppress(psutil.NoSuchProcess):
                if service.kind in kinds:
                    found.append(psutil.Process(service.process.pid))
        return found

    def count_of(self, kind: str) -> int:
        return sum(service.kind == kind for service in self.services)

    def roots(self) -> list[psutil.Process]:
        return self.processes("web", "worker", "redis", "nginx")

    def has_started(self, worker: psutil.Process) -> bool:
        folders = (DataFolder(host.disk / "data") for host in self.hosts.values())
        return any(folder.heartbeat(worker.pid).exists() for folder in folders)


Ground = Laptop | Cluster


@contextmanager
def ground(folder: Path, settings: dict[str, str], *, fleet: bool) -> Iterator[Ground]:
    if not fleet:
        with Laptop(folder, settings) as laptop:
            yield laptop
        return
    with Cluster(folder, {"north": 2, "south": 1}) as cluster:
        own = settings | {"CLAUDE_CONFIG_DIR": str(cluster.home / "home" / ".claude")}
        cluster.start({"north": own | {"ORCA_CAPACITY": "6"}, "south": own})
        yield cluster
