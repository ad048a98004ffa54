"""How much memory and disk a running check may use. They are measured, since a limit on address
space breaks Java, Node and Go, and control groups are seldom ours to make."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from orca_web.platform.review_settings import Settings

KEPT_FREE = 2**29  # bytes of the disk, which Orca's database is on too


class Allowance:
    """Made once the copy is in `folder`, so that only what the check adds is counted."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._folder = folder
        self._memory = min(settings.check_memory_bytes, psutil.virtual_memory().total // 2)
        self._disk = settings.check_disk_bytes
        self._kept_free = min(KEPT_FREE, shutil.disk_usage(folder).free // 2)
        self._size_at_start = _size_of(folder)
        self._walk_at = 0.0

    def excess(self, pid: int) -> str:
        """What the check has overdrawn, in words. Empty if nothing."""
        if self._uses_too_much_memory(pid):
            words = _("It used more than %(limit)s of memory. The setting is check_memory_bytes.")
            return words % {"limit": filesizeformat(self._memory)}
        if shutil.disk_usage(self._folder).free < self._kept_free:
            return _("The disk was about to be full.")
        if self._has_written_too_much():
            words = _("It wrote more than %(limit)s of files. The setting is check_disk_bytes.")
            return words % {"limit": filesizeformat(self._disk)}
        return ""

    def _uses_too_much_memory(self, pid: int) -> bool:
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
        # The quick measure counts shared pages once for each process, so the slow one decides.
        return all(_memory_of(tree, exact=exact) > self._memory for exact in (False, True))

    def _has_written_too_much(self) -> bool:
        if (began := time.monotonic()) < self._walk_at:
            return False
        written = _size_of(self._folder) - self._size_at_start
        self._walk_at = began + 10 * (time.monotonic() - began)  # a tenth of a core at most
        return written > self._disk


def _memory_of(processes: list[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            shares = exact and psutil.LINUX
            total += process.memory_full_info().pss if shares else process.memory_info().rss
    return total


def _size_of(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in [*folders, *files]:
            with suppress(OSError):  # it has just been deleted
                total += Path(parent, name).lstat().st_blocks * 512
    return total
