"""The real `orca-web serve`, run as a user runs it."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import httpx
import psutil

from sessions_app.processes.process_tree import end_tree, find_tree
from tests.support import migrated
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment, path_without_agents
from tests.support.servers.postgres import new_database

ORCA_WEB = (str(Path(sys.executable).with_name("orca-web")),)


class Pids(NamedTuple):
    """None stands for a part that is not running just now."""

    serve: int
    web: int | None
    worker: int | None
    redis: int | None


def clean_environment(folder: Path) -> dict[str, str]:
    """Nothing of the user's but PATH, and no way to an agent that a test has not named."""
    (folder / "home").mkdir(parents=True, exist_ok=True)
    return {
        "PATH": path_without_agents(),
        "HOME": str(folder / "home"),
        "ORCA_DATA_DIR": str(folder / "data"),
        "ORCA_WORKTREES_DIR": str(folder / "worktrees"),
        "ORCA_CLAUDE_PATH": str(folder / "no-claude"),
        "ORCA_CODEX_PATH": str(folder / "no-codex"),
        "ORCA_USUAL_MODE": "ask",
    }


def claude_settings(folder: Path, model, *, signed_in: bool = True) -> dict[str, str]:
    """What makes a product run the pinned Claude Code against a scripted model."""
    environment = claude_environment(folder / "home", model.url, signed_in=signed_in)
    return environment | {"ORCA_CLAUDE_PATH": str(CLAUDE_PROGRAM)}


def wait_until(condition: Callable, what: str, seconds: float = 90):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Gave up waiting for {what}."
        time.sleep(min(0.05 + waited / 10, 0.25))  # asking takes the CPU from what is awaited
    return result


class Product:
    """Entering starts it. Leaving stops it, and fails if it left a process behind."""

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str] | None = None,
        command: Sequence[str] = ORCA_WEB,
        arguments: Sequence[str] = ("--no-browser",),
        *,
        first_start: bool = False,
    ) -> None:
        if server := os.environ.get("TEST_DATABASE_URL"):
            database = new_database(server, migrated.postgres_template(server))
            environment = {"ORCA_DATABASE_URL": database, **(environment or {})}
        elif not (first_start or (folder / "data").exists()):
            (folder / "data").mkdir(parents=True)
            (folder / "data" / "orca.sqlite3").write_bytes(migrated.sqlite_content())
        self.folder = folder
        # Not named ORCA_*, so that agents and their commands inherit it too.
        self.mark = f"TEST_PRODUCT_{uuid.uuid4().hex}"
        self.environment = {**clean_environment(folder), **(environment or {}), self.mark: "1"}
        self.port = 0
        self.api: httpx.Client | None = None
        self._command = [*command, "serve", *arguments]
        self._log = folder / "serve.log"
        self._output_start = 0
        self._descendants: set[psutil.Process] = set()

    def __enter__(self) -> "Product":
        try:
            self.start()
        except BaseException:
            self._discard()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
            wait_until(lambda: not self.survivors(), "every process to be gone", seconds=20)
        finally:
            self._discard()

    def _discard(self) -> None:
        end_tree(self.mark)
        if "PYTEST_CURRENT_TEST" in os.environ or self.process.returncode:
            print(self._log.read_text(errors="replace"))  # pytest shows it if the test failed

    @property
    def output(self) -> str:
        """What has been printed, to either stream, since the latest start."""
        return self._log.read_bytes()[self._output_start :].decode(errors="replace")

    def launch(self) -> None:
        """Begin to start, without waiting for the link."""
        with self._log.open("ab") as log:
            self._output_start = log.tell()
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self) -> None:
        """A later start uses the same port and the same data."""

        def printed_link() -> re.Match[str] | None:
            assert self.process.poll() is None, f"serve has ended:\n{self.output}"
            return re.search(r"(http\S+/login\?token=\S+)\n", self.output)

        self.launch()
        self.link = wait_until(printed_link, "the sign-in link")[1]
        link = urlsplit(self.link)
        self.url, self.port = f"{link.scheme}://{link.netloc}", link.port
        [self.token] = parse_qs(link.query)["token"]
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=30,
            trust_env=False,
        )

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals serve's process group, as a terminal does, and returns the exit code."""
        if self.api:
            self.api.close()
        if self.process.poll() is None:
            # Reapers carry no mark, so they are known only by descent.
            self._descendants.update(psutil.Process(self.process.pid).children(recursive=True))
            os.killpg(self.process.pid, how)
        return self.process.wait(40)

    def kill(self) -> None:
        """`kill -9`. Its children may still be ending when this returns."""
        self.stop(signal.SIGKILL)

    def pids(self) -> Pids:
        found = dict.fromkeys(["web", "worker", "redis"])
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                words = child.cmdline()
                for part, word in [("web", "web"), ("worker", "worker"), ("redis", "--unixsocket")]:
                    if word in words:
                        found[part] = child.pid
        return Pids(self.process.pid, **found)

    def survivors(self) -> set[psutil.Process]:
        alive = find_tree(self.mark)
        for process in self._descendants:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.add(process)
        return alive

    def is_healthy(self) -> bool:
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).status_code == 200
        except httpx.TransportError:
            return False
