"""Measuring what confined processes use. A limit on address space would break Java, Node and Go,
and control groups are seldom ours to make."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

KEPT_FREE = 2**29  # bytes of the disk, which Orca's database is on too


def uses_more_memory(processes: list[psutil.Process], limit: int) -> bool:
    # The quick measure counts shared pages once for each process, so the slow one decides.
    return all(memory_of(processes, exact=exact) > limit for exact in (False, True))


def memory_of(processes: Iterable[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            shares = exact and psutil.LINUX
            total += process.memory_full_info().pss if shares else process.memory_info().rss
    return total


def size_of(folder: Path, changed_since: float = 0) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in [*folders, *files]:
            with suppress(OSError):  # it has just been deleted
                status = Path(parent, name).lstat()
                total += status.st_blocks * 512 if status.st_ctime >= changed_since else 0
    return total
