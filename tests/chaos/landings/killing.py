"""Killing a worker while it runs a chosen command. Only the run's own product is signalled."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from random import Random

import psutil

from orca_web.cli.monitor import Backoff
from tests.chaos.faults import until
from tests.chaos.grounds import Ground, Laptop
from tests.chaos.landings.plan import Kill
from tests.chaos.landings.record import Record

# The words by which each step's command is known.
STEPS = {
    "join": {"git", "commit"},
    "merge": {"git", "commit-tree"},
    "checkout": {"git", "worktree", "--lock"},
    "check": {"sh", "check.sh"},
    "hand-back": {"git", "merge", "--no-edit"},
    "push": {"git", "push"},
    "move": {"git", "merge", "--ff-only"},
}
AIM_FOR = 8  # seconds at its own step, and then as long at any


class Killer:
    def __init__(self, product: Ground, record: Record, seed: int) -> None:
        self._product, self._record, self._dice = product, record, Random(f"{seed} victims")
        self._thaws: list[asyncio.Task] = []
        self._young = Counter[str]()  # how many in a row have died so
        self.request_sent = asyncio.Event()

    async def strike(self, kill: Kill) -> None:
        """Returns once a killed worker's successor has started."""
        kind = "web" if kill.aim == "web" else "worker"
        await self._let_settle(kind)
        if kind == "web":
            self.request_sent.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(AIM_FOR):
                    await self.request_sent.wait()
            await asyncio.sleep(kill.delay / 20)
            victim, step = await self._any("web"), "web"
            victim.kill()
        elif hit := await self._aim(kill):
            victim, step, git = hit
            if git:
                self._record.lingering += 1
                self._thaws.append(asyncio.create_task(_thaw(git, kill.git_lingers)))
        else:
            await asyncio.sleep(kill.delay)
            victim, step = await self._any("worker"), "any moment"
            victim.kill()
        self._record.kills[step] += 1
        back = await until(lambda: self._has_replaced(kind, victim), every=0.2)
        assert back, f"No {kind} came back."

    async def finish(self) -> None:
        await asyncio.gather(*self._thaws)

    async def _let_settle(self, kind: str) -> None:
        """`serve` waits ever longer to restart a process that keeps dying young."""
        if isinstance(self._product, Laptop):
            age = time.time() - (await self._any(kind)).create_time()
            self._young[kind] = 0 if age > Backoff.SETTLED_SECONDS else self._young[kind] + 1
            if self._young[kind] > 2:
                self._young[kind] = 0
                await asyncio.sleep(Backoff.SETTLED_SECONDS + 1 - age)

    async def _any(self, kind: str) -> psutil.Process:
        return self._dice.choice(await until(lambda: self._product.processes(kind)))

    def _has_replaced(self, kind: str, victim: psutil.Process) -> bool:
        parts = self._product.processes(kind)
        if victim in parts or len(parts) < self._product.count_of(kind):
            return False
        return kind == "web" or all(map(self._product.has_started, parts))

    async def _aim(self, kill: Kill) -> tuple | None:
        for steps in ([kill.aim], STEPS) if kill.aim in STEPS else ():
            if hit := await asyncio.to_thread(self._lie_in_wait, steps, bool(kill.git_lingers)):
                return hit
        return None

    def _lie_in_wait(self, steps: Collection[str], hold_git: bool) -> tuple | None:
        """Returns the worker that it killed, the step, and the git that it has stopped."""
        workers, deadline = self._product.processes("worker"), time.monotonic() + AIM_FOR
        old, young = set(psutil.pids()), set()
        while time.monotonic() < deadline:
            time.sleep(0.003)
            new = set(psutil.pids()) - old
            for pid in new | young:  # twice, as a new one may not have its own command yet
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    words = set(process.cmdline())
                    step = next((each for each in steps if STEPS[each] <= words), None)
                    for worker in set(workers).intersection(process.parents() if step else ()):
                        if held := hold_git and "git" in words:
                            process.suspend()
                        worker.kill()
                        return worker, step, process if held else None
            old, young = old | new, new
        return None


async def _thaw(git: psutil.Process, seconds: float) -> None:
    await asyncio.sleep(seconds)
    with suppress(psutil.NoSuchProcess):
        git.resume()
