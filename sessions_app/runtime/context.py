"""What every part of one worker's runtime shares."""

import asyncio
import logging
import subprocess
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import ParamSpec, TypeVar
from uuid import UUID, uuid4

import psutil
from django.db import connection

from orca_web.platform import disk
from orca_web.platform.config import Config
from orca_web.platform.environment import without_ours
from orca_web.platform.outages import DATABASE_OUTAGES
from orca_web.platform.text import redact, secrets_in
from sessions_app.processes.tmux import Tmux
from sessions_app.runtime.sandbox.mirrors import Mirrors
from sessions_app.runtime.sandbox.networks import Networks
from sessions_app.runtime.tool_server import ToolServer

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Timings:
    """In seconds. There is none for a start or for a silent turn: slowness is no failure."""

    sweep: float = 1
    quiet_rest: float = 3  # added after a sweep that found nothing at all
    heartbeat: float = 10
    stop_grace: float = 10
    option_patience: float = 30
    publish_text: float = 0.02
    store_text: float = 0.7
    end_of_input_grace: float = 1
    sigterm_grace: float = 1.5
    shutdown: float = 8
    snapshot_patience: float = 5
    carrying_patience: float = 30
    folders: float = 2
    sandboxes: float = 2
    domain_card: float = 90  # less than the two minutes that Claude gives a command


class Database:
    """Runs every query on one thread: many would only queue on SQLite's lock, and unfairly."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "database")
        self._line = asyncio.Semaphore(2)  # one at work, and the next at hand
        self._one_thread = threading.Lock()

    async def __call__(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._insisting(partial(action, *args, **kwargs), self._line)

    async def at_once(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Ahead of all that wait."""
        return await self._insisting(partial(action, *args, **kwargs), nullcontext())

    def from_thread(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """It blocks, and tries once. For threads too many to have a connection each."""
        with self._one_thread:  # so that they cannot crowd out the chats
            return self._thread.submit(action, *args, **kwargs).result()

    async def _insisting(self, call: Callable[[], T], line: AbstractAsyncContextManager[None]) -> T:
        """Waits out a full disk or a restarting server, since giving up would lose output."""
        delay = 0.1
        while True:
            try:
                async with line:
                    return await self._on_thread(call)
            except DATABASE_OUTAGES as error:
                disk.note(error)
                logger.warning("The database refused a query; trying again: %s", error)
                await self.disconnect()
                await asyncio.sleep(delay)
                delay = min(delay * 2, 2)

    async def disconnect(self) -> None:
        await self._on_thread(lambda: connection.close())

    async def _on_thread(self, call: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, copy_context().run, call
        )


@dataclass
class Context:
    config: Config
    timings: Timings = field(default_factory=Timings)
    worker_id: UUID = field(default_factory=uuid4)
    db: Database = field(default_factory=Database)
    tools: ToolServer = field(default_factory=ToolServer)
    accepting: bool = False  # whether this worker may take leases
    stopping: threading.Event = field(default_factory=threading.Event)
    terminals_changed: Callable[[], object] = lambda: None  # has their watch look now
    networks: Networks = field(init=False)
    mirrors: Mirrors = field(init=False)

    def __post_init__(self) -> None:
        self.networks = Networks(self.config, self.db.from_thread)
        self.mirrors = Mirrors(self.config)

    @cached_property
    def host_id(self) -> UUID:
        return self.config.data.host_id()

    @cached_property
    def environment(self) -> Mapping[str, str]:
        return without_ours(self.config.user_environment)

    @cached_property
    def tmux(self) -> Tmux:
        return Tmux(self.config.data.tmux_socket, self.config.user_environment)

    def redact(self, diagnostic: str) -> str:
        return redact(diagnostic, secrets_in(self.config.user_environment))


@cache
def boot_id() -> str:
    if psutil.LINUX:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
    return subprocess.check_output(command, text=True).strip()
