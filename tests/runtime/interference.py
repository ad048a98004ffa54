"""Ways to put the runtime exactly where a race needs it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from unittest.mock import patch

from django.db import OperationalError, connection
from django.db.backends.utils import CursorWrapper

from orca_web.platform import disk
from sessions_app.actions import workers
from tests.support.product import wait_until


class Clock:
    """Stands in for `time.monotonic`, so that asyncio's timers jump along with ours."""

    def __init__(self) -> None:
        self._real, self._ahead = time.monotonic, 0.0

    def __call__(self) -> float:
        return self._real() + self._ahead

    def advance(self, seconds: float) -> None:
        self._ahead += seconds


@contextmanager
def pausing(module, name):
    """Keep a runtime's next call of this function from beginning until the block ends.

    Gives a function that waits until the call has been made.
    """
    real, reached, resume = getattr(module, name), threading.Event(), threading.Event()

    def paused(*args, **kwargs):
        if threading.current_thread().name.startswith("database") and not reached.is_set():
            reached.set()
            resume.wait()
        return real(*args, **kwargs)

    with patch.object(module, name, paused):
        try:
            yield lambda: wait_until(reached.is_set, f"a call of {name}")
        finally:
            resume.set()


def meanwhile(action, *args):
    """Act on another connection, with time to finish unless a lock stands in the way."""

    def act():
        try:
            return action(*args)
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(act)
    pool.shutdown(wait=False)
    wait([outcome], timeout=0.3)
    return outcome


def wait_for_sweeps(count: int = 3) -> None:
    """For showing that something does not happen. Counts the sweeps of all runtimes."""
    with patch.object(workers, "survey", wraps=workers.survey) as survey:
        wait_until(lambda: survey.call_count > count, "a few sweeps")


@contextmanager
def refusing_writes(runtime, kinds=("INSERT", "UPDATE", "DELETE")):
    """As a full disk would. Gives the list of the statements refused so far."""
    refused, full = [], Exception()
    full.sqlstate = "53100"

    def refuse(execute, sql, *rest):
        if sql.startswith(kinds):
            refused.append(sql)
            raise OperationalError("database or disk is full") from full
        return execute(sql, *rest)

    asyncio.run(runtime.context.db.at_once(lambda: connection.execute_wrappers.append(refuse)))
    try:
        yield refused
    finally:
        asyncio.run(runtime.context.db.at_once(lambda: connection.execute_wrappers.remove(refuse)))
        disk._refused_until = 0


@contextmanager
def database_away_for(thread_name: str):
    """For the threads whose names contain this. Gives the list of the statements refused so far."""
    real, refused = CursorWrapper.execute, []

    def execute(cursor, sql, *rest):
        if thread_name in threading.current_thread().name:
            refused.append(sql)
            raise OperationalError("server closed the connection unexpectedly")
        return real(cursor, sql, *rest)

    with patch.object(CursorWrapper, "execute", execute):
        yield refused


def lose_the_answer_to_a_commit(took_effect: bool = True) -> None:
    """This thread's connection breaks in its next commit."""

    def commit():
        del connection.commit
        if took_effect:
            connection.commit()
        raise OperationalError("server closed the connection unexpectedly")

    connection.commit = commit
