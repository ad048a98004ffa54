"""The sessions that a provider's commands open, noted while their parents can still be told.

macOS hides the environment of Apple's own programs, its shells among them, and any program may
clear its own. Once its parent is gone, such a process has only its session to be known by.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from sessions_app.processes.process_tree import Root

LOOK_EVERY = 0.25 if psutil.MACOS else 1.0  # seconds


class Offspring:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ours: dict[int, tuple[str, Root]] = {}  # by session, with the mark of its tree
        self._others: set[int] = set()
        self._watcher: threading.Thread | None = None
        self.listeners: list[Callable[[], None]] = []  # called after each of the watcher's looks

    def follow(self, mark: str, root: Root) -> None:
        with self._lock:
            self._ours[root.pid] = (mark, root)
            self._others.clear()  # the root may have been quicker than this call
            if self._watcher is None:
                watcher = threading.Thread(target=self._watch, name="offspring", daemon=True)
                with suppress(RuntimeError):  # no thread is to be had; the next start tries again
                    watcher.start()
                    self._watcher = watcher

    def roots(self, mark: str) -> list[Root]:
        """Of the trees whose marks begin so. It takes no lock, so the event loop may ask."""
        return [root for name, root in self._ours.copy().values() if name.startswith(mark)]

    def look(self) -> None:
        """It reads no file but for a new session's leader."""
        with self._lock, suppress(OSError):
            sessions = set()
            for pid in psutil.pids():
                with suppress(OSError):
                    sessions.add(os.getsid(pid))
            # An empty session's number may be given to a stranger.
            self._ours = {n: noted for n, noted in self._ours.items() if n in sessions}
            self._others &= sessions
            for session in sessions:
                self._place(session)

    def _place(self, session: int) -> None:
        if session in self._ours or session in self._others:
            return
        self._others.add(session)
        with suppress(psutil.Error, OSError):
            above = os.getsid(psutil.Process(session).ppid() or session)
            self._place(above)
            if above in self._ours:
                self._others.discard(session)
                self._ours[session] = (self._ours[above][0], Root.of(session))

    def _watch(self) -> None:
        while True:
            time.sleep(LOOK_EVERY)
            self.look()
            for listener in self.listeners.copy():
                listener()
            with self._lock:
                if not self._ours:
                    self._watcher = None
                    return


OFFSPRING = Offspring()
