"""Django's SQLite backend, with a queue for writers in which the worker goes first.

SQLite's own waiters all poll, and the longest waiter least often. So in a burst of requests the
web's many threads keep the worker's one from the lock for seconds, just when it has most to
store. Here each process sends one thread at a time, and the worker's tries more often.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_head_of_queue = threading.Lock()


def go_first() -> None:
    DatabaseWrapper.try_every = 0.001


class DatabaseWrapper(base.DatabaseWrapper):
    try_every = 0.012  # seconds

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._queue_lone_update)

    def _queue_lone_update(self, execute: Callable[..., object], sql: str, *rest: object) -> object:
        if self.connection.in_transaction or not sql.startswith("UPDATE"):
            return execute(sql, *rest)
        self._start_transaction_under_autocommit()
        with self.wrap_database_errors, self.connection:  # which commits, or rolls back
            return execute(sql, *rest)

    def _start_transaction_under_autocommit(self) -> None:
        with self.wrap_database_errors:
            [milliseconds] = self.connection.execute("PRAGMA busy_timeout").fetchone()
            deadline = time.monotonic() + milliseconds / 1000
            if not _head_of_queue.acquire(timeout=milliseconds / 1000):
                raise OperationalError("database is locked")
            try:
                self.connection.execute("PRAGMA busy_timeout = 0")
                self._begin_by(deadline)
            finally:
                _head_of_queue.release()
                self.connection.execute(f"PRAGMA busy_timeout = {milliseconds}")

    def _begin_by(self, deadline: float) -> None:
        while not self.connection.in_transaction:
            try:
                # Without IMMEDIATE, one that reads and then writes would fail, not wait.
                self.connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not busy or time.monotonic() >= deadline:
                    raise
                time.sleep(self.try_every)
