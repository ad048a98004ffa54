"""Getting deleted rows out of SQLite's files. On PostgreSQL these do nothing."""

import shutil
from pathlib import Path

from django.db import connection

LARGEST_REWRITTEN = 200 * 2**20  # bytes; every writer waits meanwhile
READER_PATIENCE = 250  # milliseconds; likewise


def rewrite() -> None:
    """`secure_delete` wipes a row, but not the copies that were left behind when it was moved."""
    if connection.vendor != "sqlite":
        return
    path = Path(connection.settings_dict["NAME"])
    size = path.stat().st_size
    if size <= LARGEST_REWRITTEN and shutil.disk_usage(path).free > 3 * size:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")


def empty_log() -> bool:
    """The write-ahead log has old versions of pages. False if a reader still needs them."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {READER_PATIENCE}")
        try:
            busy, *_pages = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
    return not busy
