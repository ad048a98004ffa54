"""Noticing that a worker's heartbeat has stopped, without mistaking our own absence for it."""

from pathlib import Path

SILENCE_SECONDS = 30.0
# A longer gap between two looks means that the machine slept, or that we were suspended.
LONGEST_GAP = 1.0


class Watchdog:
    def __init__(self, heartbeat: Path) -> None:
        self._heartbeat = heartbeat
        self._last_beat: int | None = None
        self._last_look: float | None = None
        self._silence = 0.0

    def has_expired(self, now: float) -> bool:
        """To be asked several times a second."""
        try:
            beat = self._heartbeat.stat().st_mtime_ns
        except FileNotFoundError:
            beat = None
        # Any change is a beat: the file's age would jump whenever the clock is set.
        if beat != self._last_beat or self._last_look is None:
            self._silence = 0.0
        else:
            self._silence += min(now - self._last_look, LONGEST_GAP)
        self._last_beat, self._last_look = beat, now
        return self._silence >= SILENCE_SECONDS
