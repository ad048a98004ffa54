"""A loopback network apart from this machine's, which all of one worktree's sandboxes share.

It leads nowhere. But a socket stays in the namespace where it was made, so with one from there we
can listen or connect inside, while we run outside. Like a terminal, it outlives a worker.
"""

import fcntl
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

import psutil

from orca_web.platform.config import Config
from orca_web.platform.english import _
from sessions_app.processes import loopback_holder
from sessions_app.processes.process_tree import SERVE_MARK
from sessions_app.processes.sandbox import bubblewrap, ordinary_user
from sessions_app.processes.sandbox_remedies import explain

PATIENCE = 20  # seconds
SOCKET = "loopback.sock"


@dataclass(frozen=True)
class Loopback:
    address: Path  # of its holder's socket

    @classmethod
    def of(cls, config: Config, worktree_id: UUID) -> "Loopback":
        return cls(config.sandboxes_dir / worktree_id.hex / SOCKET)

    def pid(self) -> int | None:
        """Of its holder, if it has one. Asking keeps that for a while longer."""
        if not self.address.exists():
            return None
        with suppress(FileNotFoundError, ConnectionError):
            pid, made = self._ask(socket.AF_INET)
            made.close()
            return pid
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Meanwhile no other worker or thread starts it."""
        with self.address.with_name("loopback.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Meanwhile its holder stays, though nothing runs there."""
        done = threading.Event()

        def keep_asking() -> None:
            while not done.wait(loopback_holder.LINGER / 3):
                with suppress(OSError):
                    self.pid()

        threading.Thread(target=keep_asking, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def start(self, user_environment: Mapping[str, str]) -> int:
        """Only under the lock. Returns its holder's pid."""
        self.address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as server, tempfile.TemporaryFile() as errors:
            with self._short_address() as address:
                server.bind(address)
            server.listen(128)
            apart = [bubblewrap(), "--unshare-user", "--unshare-net", *ordinary_user()]
            holder = [sys.executable, "-IS", loopback_holder.__file__, str(server.fileno())]
            subprocess.run(
                [*apart, "--dev-bind", "/", "/", "--chdir", "/", *holder],
                env={n: value for n, value in user_environment.items() if n.startswith(SERVE_MARK)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[server.fileno()],
                start_new_session=True,
                check=False,
            )
            errors.seek(0)
            complaint = errors.read().decode(errors="replace").strip()
        if pid := self.pid():
            return pid
        raise OSError(explain(complaint))

    def listen(self, port: int, address: str = "127.0.0.1") -> socket.socket:
        server = self.socket_for(address)
        try:
            # Another worker of this host may serve the same port.
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind((address, port))
            server.listen(128)
        except OSError:
            server.close()
            raise
        return server

    def connect(self, port: int, address: str = "127.0.0.1") -> socket.socket:
        client = self.socket_for(address)
        try:
            client.settimeout(PATIENCE)
            client.connect((address, port))
            client.settimeout(None)
        except OSError:
            client.close()
            raise
        return client

    def socket_for(self, address: str) -> socket.socket:
        return self._ask(socket.AF_INET6 if ":" in address else socket.AF_INET)[1]

    def _ask(self, family: int) -> tuple[int, socket.socket]:
        with socket.socket(socket.AF_UNIX) as line, self._short_address() as address:
            line.settimeout(PATIENCE)
            line.connect(address)
            line.sendall(b"%d" % family)
            pid, descriptors, *_rest = socket.recv_fds(line, 16, 1)
        if not descriptors:
            raise ConnectionResetError(_("The sandbox's network has ended."))
        os.set_inheritable(descriptors[0], False)
        return int(pid), socket.socket(fileno=descriptors[0])

    @contextmanager
    def _short_address(self) -> Iterator[str]:
        """Its own may be longer than the 107 bytes that a socket allows."""
        folder = os.open(self.address.parent, os.O_PATH)
        try:
            yield f"/proc/self/fd/{folder}/{self.address.name}"
        finally:
            os.close(folder)


def namespace_of(pid: int) -> int | None:
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").stat().st_ino
    return None


def processes_in(namespaces: Collection[int]) -> dict[int, list[psutil.Process]]:
    """With their descendants, which may have made namespaces of their own."""
    children, found = defaultdict(list), defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (namespace := namespace_of(process.pid)) in namespaces:
                found[namespace].append(process)
            elif namespace:
                children[process.ppid()].append(process)
    for members in found.values():
        for member in members:  # which grows meanwhile
            members += children.pop(member.pid, [])
    return {each: found[each] for each in namespaces}
