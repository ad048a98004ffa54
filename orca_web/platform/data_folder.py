"""The folder that holds this machine's database, secrets and identity."""

import errno
import fcntl
import hashlib
import hmac
import os
import secrets
import stat
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

LONGEST_SOCKET_PATH = 103  # bytes, on macOS; Linux allows 107


@dataclass(frozen=True)
class DataFolder:
    path: Path

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if self.path.stat().st_mode & stat.S_ISVTX:  # as /tmp, which we must not close to others
            raise PermissionError(errno.EPERM, "It is shared with other users")
        self.path.chmod(0o700)
        (self.path / "run").mkdir(exist_ok=True)

    @property
    def database(self) -> Path:
        return self.path / "orca.sqlite3"

    @property
    def serve_lock(self) -> Path:
        return self.path / "run" / "serve.lock"

    @property
    def address(self) -> Path:
        """Where `serve` listens. It is locked for as long as that is true."""
        return self.path / "run" / "address"

    @property
    def redis_socket(self) -> Path:
        inside = self.path / "run" / "redis.sock"
        # Redis clients take the path as part of a URL, and not all of them undo its escapes.
        if len(bytes(inside)) <= LONGEST_SOCKET_PATH and inside.as_uri() == f"file://{inside}":
            return inside
        # Named from our secret, so that no other user can make the folder before we do.
        return Path("/tmp") / f"orca-{secret_name('redis', self.secret_key())}" / "redis.sock"

    @property
    def tmux_socket(self) -> Path:
        return self.path / "run" / "tmux.sock"

    def worker_lock(self, worker_id: uuid.UUID) -> Path:
        """Locked for as long as that worker lives."""
        return self.path / "run" / f"worker-{worker_id}.lock"

    def heartbeat(self, worker_pid: int) -> Path:
        """Touched at each of that worker's heartbeats."""
        return self.path / "run" / f"worker-{worker_pid}.heartbeat"

    def handover(self, provider_mark: str) -> Path:
        """How far each message to that provider got."""
        return self.path / "run" / f"{provider_mark}.handover"

    def command_log(self, name: str) -> Path:
        """What a command of an agent has printed, for as long as it runs."""
        return self.path / "run" / f"{name}.output"

    @property
    def stores(self) -> Path:
        """Each repository's snapshots, and the saved work of its removed worktrees."""
        return self.path / "snapshots"

    def snapshots(self, worktree_id: uuid.UUID) -> Path:
        """The git folder through which that worktree's snapshots are made. It is only a cache."""
        return self.stores / worktree_id.hex

    @property
    def empty_room(self) -> Path:
        """Where reviewers run, away from every worktree."""
        return self.path / "reviewers"

    def checkouts(self, worker_id: uuid.UUID) -> Path:
        """Where a worker puts the disposable copies that checks run in."""
        return self.path / "checkouts" / worker_id.hex

    def secret_key(self) -> str:
        return self._value("secret-key", lambda: secrets.token_urlsafe(48))

    def terminal_token(self) -> str:
        """What `orca-web ask` and its like sign in with. It is never printed."""
        return hmac.new(self.secret_key().encode(), b"terminal token", "sha256").hexdigest()

    def host_id(self) -> uuid.UUID:
        return uuid.UUID(self._value("host-id", lambda: str(uuid.uuid4())))

    def _value(self, name: str, make: Callable[[], str]) -> str:
        file = self.path / name
        if not file.exists():
            self.create()
            # Linked into place when whole, so that of two first starts both read one value.
            with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
                draft.write(make())
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, file)
        return file.read_text().strip()


def secret_name(purpose: str, key: str) -> str:
    """A short name that is stable, and differs between installations."""
    return hashlib.sha256(f"{purpose}:{key}".encode()).hexdigest()[:12]


def try_lock(path: Path) -> TextIO | None:
    """The file, locked until it is closed or this process dies; None if another holds it."""
    file = path.open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
