"""How much memory, how many processes and how much disk one worktree's sandbox may take."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from django.template.defaultfilters import filesizeformat

from orca_web.platform.config import Config
from orca_web.platform.english import _
from sessions_app.processes import usage

LOOKS_AT_THE_DISK = 20  # while its limit is used up


def under_limits(config: Config) -> list[str]:
    """To go before a command, inside. Linux does not hold root to a number of processes."""
    # If memory runs out between two of our looks, the kernel then spares Orca.
    first_to_go = 'echo 500 > /proc/self/oom_score_adj; exec "$@"'
    counted = ["prlimit", f"--nproc={config.sandbox_processes}", "--"]
    return ["/bin/sh", "-c", first_to_go, "sh", *(counted if _counts_apart() else [])]


class Limits:
    def __init__(self, config: Config, folders: Sequence[Path]) -> None:
        self._config, self._folders = config, folders
        self._memory = config.sandbox_memory_bytes or psutil.virtual_memory().total // 2
        self._since = time.time()
        self._free = self._free_space()

    def enforce(self, processes: list[psutil.Process]) -> tuple[str, list[psutil.Process]]:
        """What has been overdrawn, in words, and the processes to kill for it."""
        most = self._config.sandbox_processes
        if len(processes) > most:
            words = _(
                "The sandbox had more than %(limit)d processes, so Orca ended them all. "
                "The setting is ORCA_SANDBOX_PROCESSES."
            )
            return words % {"limit": most}, processes
        if usage.uses_more_memory(processes, self._memory):
            largest = max(processes, key=lambda each: usage.memory_of([each], exact=False))
            words = _(
                "The sandbox used more than %(limit)s of memory, so Orca ended its largest "
                "process, %(name)s. The setting is ORCA_SANDBOX_MEMORY_MB."
            )
            with suppress(psutil.Error):
                return words % {"limit": filesizeformat(self._memory), "name": largest.name()}, [
                    largest
                ]
        if words := self._disk_excess():
            self._since = time.time()  # so that an agent can be asked to clean up
            return words, processes
        return "", []

    def _disk_excess(self) -> str:
        """Adding up files is slow, so it waits until the disk has lost some room."""
        limit, free = self._config.sandbox_disk_bytes, self._free_space()
        step = min(limit, free) // LOOKS_AT_THE_DISK
        self._free = max(self._free, free)
        if self._free - free <= step:
            return ""
        self._free = free
        written = sum(usage.size_of(each, self._since) for each in self._folders)
        if written > limit:
            words = _(
                "The sandbox wrote more than %(limit)s of files, so Orca ended its processes. "
                "The setting is ORCA_SANDBOX_DISK_MB."
            )
            return words % {"limit": filesizeformat(limit)}
        if free < min(usage.KEPT_FREE, written):
            return _("The sandbox was about to fill the disk, so Orca ended its processes.")
        return ""

    def _free_space(self) -> int:
        return min(shutil.disk_usage(each).free for each in self._folders if each.is_dir())


def _counts_apart() -> bool:
    """Before 5.14, Linux would count all of the user's processes against the limit."""
    release = Path("/proc/sys/kernel/osrelease").read_text().split(".")
    return [int(part) for part in release[:2]] >= [5, 14] and bool(shutil.which("prlimit"))
