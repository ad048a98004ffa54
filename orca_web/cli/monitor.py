"""Keeping the parts of `serve` running, and stopping them."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from orca_web.cli.errors import CommandFailed
from orca_web.cli.parts import Part
from sessions_app.processes.reaper import Reaper

STARTING_TICK = 0.02
RUNNING_TICK = 0.2
STOP_SECONDS = 8.0  # a worker takes about 5 s to end an agent that resists


class Backoff:
    """No wait after a first death, and a growing one while deaths follow each other closely."""

    LONGEST_WAIT = 15.0
    SETTLED_SECONDS = 10.0

    def __init__(self) -> None:
        self._next = 0.0

    def wait_after(self, lifetime: float) -> float:
        wait = 0.0 if lifetime >= self.SETTLED_SECONDS else self._next
        self._next = min(max(0.5, wait * 2), self.LONGEST_WAIT)
        return wait


class ProcessMonitor:
    def __init__(self, parts: list[Part], reaper: Reaper) -> None:
        self._parts = parts
        self._reaper = reaper
        self._backoffs = {part: Backoff() for part in parts}
        self._restart_times: dict[Part, float] = {}

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """For the start, when a part that dies would only die again."""
        while not condition():
            for part in self._parts:
                if part.process.poll() is not None:
                    raise CommandFailed(f"{_death(part)} while starting. {part.last_words()}")
            time.sleep(STARTING_TICK)

    def keep_running(self) -> NoReturn:
        while True:
            self._reaper.keep_alive()
            for part in self._parts:
                self._tend(part)
            time.sleep(RUNNING_TICK)

    def _tend(self, part: Part) -> None:
        if part.process.poll() is None:
            if part.is_frozen():
                _report(f"{part.label} has stopped responding.")
                part.process.kill()
                part.process.wait()
            return
        now = time.monotonic()
        if part not in self._restart_times:
            wait = self._backoffs[part].wait_after(now - part.started_at)
            self._restart_times[part] = now + wait
            _report(f"{_death(part)}. Starting it again{f' in {wait:g} s' if wait else ''}.")
            part.clean_up()
        if now >= self._restart_times[part]:
            del self._restart_times[part]
            try:
                part.start()
            except OSError as error:  # out of memory, say, or in the middle of an upgrade
                _report(f"{part.label} could not be started: {error}")
                part.started_at = now
            else:
                part.release()


def stop(part: Part) -> None:
    part.process.send_signal(part.stop_signal)
    try:
        part.process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        part.process.kill()
        part.process.wait()
    part.clean_up()


def _death(part: Part) -> str:
    code = part.process.returncode
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"{part.label} ended ({how})"


def _report(line: str) -> None:
    with suppress(OSError):  # a lost terminal is no reason to stop tending
        print(line, file=sys.stderr, flush=True)
