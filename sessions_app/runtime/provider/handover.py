"""How far each message got, noted where the next worker can read it if this one is killed.

The database says `sending` some time before the write, and `delivered` some time after the
acknowledgement. These notes are made on the spot. They are not synced, so they outlast the
worker but prove nothing after a reboot.
"""

import os
from contextlib import suppress
from pathlib import Path

from sessions_app.actions.provider.endings import Evidence


class Handover:
    """Of one provider. The file either holds every note or does not exist."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def begin(self) -> None:
        with suppress(OSError):
            self._path.touch()

    def about_to_write(self, message_id: str) -> None:
        self._note(f"writing {message_id}")

    def acknowledged(self, message_id: str) -> None:
        self._note(f"acknowledged {message_id}")

    def evidence(self, message_id: str) -> Evidence:
        try:
            notes = self._path.read_text().splitlines()
        except OSError:
            return Evidence.NONE
        if f"acknowledged {message_id}" in notes:
            return Evidence.ACKNOWLEDGED
        return Evidence.NONE if f"writing {message_id}" in notes else Evidence.NEVER_READ

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _note(self, note: str) -> None:
        try:
            with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_APPEND), "w") as notes:
                notes.write(note + "\n")
        except OSError:
            self.discard()  # a missing note would pass for proof that nothing was written
