"""What an agent's running commands print, in case one proves to be a server.

Claude Code gives a background command a file. Codex reads the output itself, and passes it on.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from orca_web.platform.data_folder import DataFolder
from sessions_app.rules.services import LOG_SHOWN

CALL_VARIABLE = "CODEX_TOOL_CALL_ID"
LARGEST = 10 * LOG_SHOWN  # bytes


@dataclass(frozen=True)
class CommandLogs:
    """In files, since any worker of the host may be asked for them."""

    data: DataFolder
    mark: str  # of a provider, or the beginning that several share

    def add(self, call: str, text: str) -> None:
        with suppress(OSError), self._path(call).open("a+b") as file:
            file.write(text.encode(errors="replace"))
            if (size := file.tell()) > LARGEST:
                file.seek(size - 2 * LOG_SHOWN)
                kept = file.read()
                file.truncate(0)
                file.write(kept)

    def of(self, process: psutil.Process) -> Path | None:
        """The file is not there until something has been printed."""
        with suppress(psutil.Error, OSError, KeyError):
            return self._path(process.environ()[CALL_VARIABLE])
        return None

    def discard(self, call: str) -> None:
        self._path(call).unlink(missing_ok=True)

    def discard_all(self) -> None:
        every = self.data.command_log(self.mark + "*")
        for path in every.parent.glob(every.name):
            path.unlink(missing_ok=True)

    def _path(self, call: str) -> Path:
        digest = hashlib.sha256(call.encode(errors="replace")).hexdigest()[:16]
        return self.data.command_log(f"{self.mark}.{digest}")
