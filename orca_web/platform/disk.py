"""Whether the database has run out of room.

A heartbeat cannot tell: it rewrites a row in place, and so goes on when all else is refused.
"""

import os
import time
from pathlib import Path

from django.db import connection

NEARLY_NOTHING = 2**20  # bytes
REMEMBERED_FOR = 10  # seconds
# SQLite's names for a full disk and for a used-up quota, and PostgreSQL's code.
OUT_OF_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "53100")

_refused_until = 0.0


def is_full() -> bool:
    """Only SQLite's disk can be looked at."""
    if connection.vendor != "sqlite":
        return False
    disk = os.statvfs(Path(connection.settings_dict["NAME"]).parent)
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree  # some are kept for root
    return blocks * disk.f_frsize < NEARLY_NOTHING


def note(error: Exception) -> None:
    """To be told of each error of the database."""
    global _refused_until
    cause = error.__cause__
    if getattr(cause, "sqlite_errorname", getattr(cause, "sqlstate", "")) in OUT_OF_ROOM:
        _refused_until = time.monotonic() + REMEMBERED_FOR


def has_refused_lately() -> bool:
    """A write of this process."""
    return time.monotonic() < _refused_until
