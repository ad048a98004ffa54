"""One `serve` to a data folder, and no process that outlives it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from orca_web.cli.errors import CommandFailed
from orca_web.platform.data_folder import DataFolder, try_lock
from sessions_app.processes.process_tree import SERVE_MARK, end_tree

GRACE_SECONDS = 6.0


@contextmanager
def claim(data: DataFolder) -> Iterator[str]:
    """Locks the folder, and gives the mark for this run's children."""
    lock = try_lock(data.serve_lock)
    if lock is None:
        raise CommandFailed(
            f"Another `orca-web serve` is using {data.path}. "
            "Stop it, or choose another folder with --data-dir."
        )
    with lock:
        # Named after the lock's inode, which a copy of the folder does not share.
        file = os.fstat(lock.fileno())
        any_run = f"{SERVE_MARK}{file.st_dev:x}_{file.st_ino:x}_"
        # A killed serve's children may still hold the port, and its Redis would take the new
        # one's socket with it as it went.
        end_tree(any_run, grace=GRACE_SECONDS)
        # Unique, so that the reaper of that killed serve leaves our children alone.
        yield any_run + secrets.token_hex(8)
