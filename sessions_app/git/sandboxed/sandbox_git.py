"""A sandbox's own git folder: its mounts, one exchange at a time, and the news of those."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed import settings, submodules
from sessions_app.git.sandboxed.exchange import Exchange
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.objects import Confined
from sessions_app.git.sandboxed.private import Busy
from sessions_app.git.sandboxed.record import Record
from sessions_app.rules.sandbox import Mount

PAUSES = (0.02, 0.05, 0.1, 0.3, 0.5)  # seconds, while a git on either side holds a lock
MOST_NEWS = 20
NOT_CARRIED = _(
    "What was committed or staged in the sandbox could not be brought out. The "
    "files are unharmed, and show as uncommitted."
)


@dataclass(frozen=True)
class SandboxGit:
    layout: Layout
    private: Path
    records: Path  # a folder that no sandbox sees
    confined: Confined

    def mounts(self) -> list[Mount]:
        modules = submodules.mounts(self.layout, self.records / "modules")
        return [*self.layout.mounts(self.private), *modules]

    def exchange(self, *, at_rest: bool = False, starting: bool = False) -> bool:
        """Whether the two are in step now. `at_rest` says that the agent's work is done for now.

        Trouble becomes news, unless it is a reason to refuse a sandbox that is `starting`.
        """
        with self._record() as record:
            for pause in (*PAUSES, 0):
                try:
                    exchange = Exchange(
                        self.layout, self.private, self.records, self.confined, record
                    )
                    exchange.run(at_rest=at_rest)
                    record.trouble = ""
                    return True
                except Busy:
                    time.sleep(pause)
                except (GitError, OSError) as error:
                    if starting and isinstance(error, settings.Unprotected):
                        raise
                    is_there = (self.layout.worktree / ".git").exists()
                    if is_there and record.trouble != str(error):
                        record.trouble = str(error)
                        record.news.append(f"{NOT_CARRIED} {error}")
                    break
        return False

    @contextmanager
    def news(self) -> Iterator[list[str]]:
        """For the user. It is forgotten once the block has ended well."""
        if not Record.read(self.records / "record.json").news:
            yield []
            return
        with self._record() as record:
            yield record.news[-MOST_NEWS:]
            record.news = []

    @contextmanager
    def _record(self) -> Iterator[Record]:
        self.private.mkdir(exist_ok=True)
        self.records.mkdir(exist_ok=True)
        with (self.records / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            record = Record.read(file := self.records / "record.json")
            before = deepcopy(record)
            yield record
            if record != before:
                record.write(file)
