"""The processes that `serve` runs.

They are started together, to load their code while the first worker migrates the database.
Each then waits in `wait_for_release` until `serve` calls `release`.
"""

import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from orca_web.cli.errors import CommandFailed
from orca_web.cli.redis_server import make_socket_folder, redis_command
from orca_web.cli.watchdog import Watchdog
from orca_web.platform.data_folder import DataFolder

# -P, so that a module in the user's current folder never stands in for one of ours.
# Tracebacks need no columns, which would take 2 MB.
ORCA_WEB = (sys.executable, "-P", "-Xno_debug_ranges", "-m", "orca_web.cli")


def wait_for_release() -> None:
    if not sys.stdin.readline():
        sys.exit(1)  # serve is gone


class Part(ABC):
    label: str
    stop_signal = signal.SIGTERM
    process: subprocess.Popen[bytes]
    started_at: float

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    @abstractmethod
    def start(self) -> None: ...

    def release(self) -> None:
        self._close_input(b"\n")

    def is_frozen(self) -> bool:
        return False

    def last_words(self) -> str:
        return "Any reason that it gave is above."

    def clean_up(self) -> None:
        """Called once the process is gone."""
        self._close_input(b"")

    def _spawn(self, *command: str, **options: Any) -> None:
        # In a session of its own, Ctrl-C reaches it only through us, and so in its turn.
        self.process = subprocess.Popen(
            command, env=self._environment, stdin=subprocess.PIPE, start_new_session=True, **options
        )
        self.started_at = time.monotonic()

    def _close_input(self, last: bytes) -> None:
        if (pipe := self.process.stdin) and not pipe.closed:
            with suppress(BrokenPipeError), pipe:
                pipe.write(last)


class WebPart(Part):
    label = "The web process"

    def __init__(self, environment: Mapping[str, str], listener: socket.socket) -> None:
        super().__init__(environment)
        # serve keeps the socket open, so that during a restart requests wait instead of failing.
        self._descriptor = listener.fileno()

    def start(self) -> None:
        option = f"--supervised-socket={self._descriptor}"
        self._spawn(*ORCA_WEB, "web", option, pass_fds=[self._descriptor])


class WorkerPart(Part):
    label = "The worker"

    def __init__(self, environment: Mapping[str, str], data: DataFolder) -> None:
        super().__init__(environment)
        self._data = data
        self._prepared = False

    def start(self) -> None:
        options = ["--supervised"] + ["--prepare"] * (not self._prepared)
        # Its log goes to stderr; after the token, stdout has only Celery's remarks on stopping.
        output = subprocess.DEVNULL if self._prepared else subprocess.PIPE
        self._spawn(*ORCA_WEB, "worker", *options, stdout=output)
        self.heartbeat = self._data.heartbeat(self.process.pid)
        self._watchdog = Watchdog(self.heartbeat)

    def wait_until_prepared(self) -> str:
        """Its first start migrates the database, and gives the first user's token."""
        assert self.process.stdout
        with self.process.stdout as output:
            token = output.readline().decode().strip()
        if not token and (code := self.process.wait()) < 0:
            how = signal.strsignal(-code)
            raise CommandFailed(f"{self.label} ended ({how}) while starting. Start Orca again.")
        if not token:
            sys.exit(1)  # it has said why
        self._prepared = True
        return token

    def is_frozen(self) -> bool:
        return self._watchdog.has_expired(time.monotonic())

    def clean_up(self) -> None:
        super().clean_up()
        self.heartbeat.unlink(missing_ok=True)


class RedisPart(Part):
    label = "Redis"
    stop_signal = signal.SIGKILL  # it has nothing to save, and a frozen one would keep us waiting

    def __init__(self, environment: Mapping[str, str], data: DataFolder, program: str) -> None:
        super().__init__(environment)
        self._socket = data.redis_socket
        self._log = data.serve_lock.with_name("redis.log")
        self._program = program

    def start(self) -> None:
        make_socket_folder(self._socket)
        # To a file, since even a healthy Redis prints advice on tuning the kernel.
        with self._log.open("wb") as log:
            self._spawn(*redis_command(self._program, self._socket), stdout=log, stderr=log)

    def last_words(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()
        return f"{self._log} ends with: {lines[-1]}" if lines else "It gave no reason."

    def clean_up(self) -> None:
        super().clean_up()
        self._socket.unlink(missing_ok=True)
        with suppress(OSError):  # empty only if it is the short stand-in outside the data folder
            self._socket.parent.rmdir()
