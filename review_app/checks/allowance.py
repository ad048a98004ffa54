"""How much memory and disk a running check may use."""

import shutil
import time
from pathlib import Path

import psutil
from django.template.defaultfilters import filesizeformat

from orca_web.platform.english import _
from orca_web.platform.review_settings import Settings
from sessions_app.processes.usage import KEPT_FREE, size_of, uses_more_memory


class Allowance:
    """Made once the copy is in `folder`, so that only what the check adds is counted."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._folder = folder
        self._memory = min(settings.check_memory_bytes, psutil.virtual_memory().total // 2)
        self._disk = settings.check_disk_bytes
        self._kept_free = min(KEPT_FREE, shutil.disk_usage(folder).free // 2)
        self._size_at_start = size_of(folder)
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
        return uses_more_memory([root, *root.children(recursive=True)], self._memory)

    def _has_written_too_much(self) -> bool:
        if (began := time.monotonic()) < self._walk_at:
            return False
        written = size_of(self._folder) - self._size_at_start
        self._walk_at = began + 10 * (time.monotonic() - began)  # a tenth of a core at most
        return written > self._disk
