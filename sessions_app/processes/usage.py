"""Measuring what confined processes use. A limit on address space would break Java, Node and Go,
and control groups are seldom ours to make."""

import os
import subprocess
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
    total, errors = 0, list[OSError]()
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        for name in [*folders, *files]:
            try:
                status = Path(parent, name).lstat()
                total += status.st_blocks * 512 if status.st_ctime >= changed_since else 0
            except OSError as error:  # mostly, it has just been deleted
                errors.append(error)
    if any(isinstance(each, PermissionError) for each in errors):
        return max(total, _size_with_closed_folders(folder, changed_since))
    return total


def _size_with_closed_folders(folder: Path, changed_since: float) -> int:
    """A program can write in a folder that it has closed to us, but not to a namespace's root."""
    newer = ["-newerct", f"@{changed_since:f}"]
    find = ["find", "-H", str(folder.absolute()), *newer, "-printf", "%b\n"]
    with suppress(OSError):
        found = subprocess.run(
            ["unshare", "--map-root-user", *find], capture_output=True, check=False
        )
        return 512 * sum(map(int, found.stdout.split()))
    return 0
