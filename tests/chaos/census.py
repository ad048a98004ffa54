"""The process table's word on which providers live, and on what has outlived its provider."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import psutil

from tests.chaos.record import CHAT_NAME, Record
from tests.support.providers.puppet import is_alive

# A new process may not have run its own program yet, so it is looked at again for this long.
YOUTH = 1.0


@dataclass(frozen=True)
class Member:
    """A provider, or something that it started."""

    process: psutil.Process
    chat: str
    run: frozenset[str]  # the variables that one spawn adds, and all its descendants inherit
    is_provider: bool
    description: str
    pid: int  # as its chat shows it, which in a sandbox is that of bubblewrap


class Census:
    def __init__(self, worktrees: Path, provider_argument: str, record: Record) -> None:
        self._worktrees = worktrees.resolve()
        self._provider_argument = provider_argument
        self._record = record
        self._first_seen = dict.fromkeys(psutil.pids(), 0.0)
        self._members: dict[int, Member] = {}

    def providers(self) -> list[Member]:
        found = [m for m in self._members.values() if m.is_provider and is_alive(m.process)]
        return sorted(found, key=lambda member: member.chat)

    def take(self) -> None:
        now = time.monotonic()
        self._first_seen = {pid: self._first_seen.get(pid, now) for pid in psutil.pids()}
        self._members = {pid: m for pid, m in self._members.items() if pid in self._first_seen}
        for pid, seen in self._first_seen.items():
            is_new = now - seen < YOUTH and pid not in self._members
            if is_new and (member := self._identify(pid)):
                self._members[pid] = member
                if member.is_provider:
                    self._check_alone(member)

    def _identify(self, pid: int) -> Member | None:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            folder = Path(process.cwd())
            if folder.is_relative_to(self._worktrees) and CHAT_NAME.fullmatch(folder.name):
                names = process.environ()
                run = {n for n in names if n.startswith("AGENT_RUN_") and not n.endswith("_git")}
                words = process.cmdline()
                # A provider's fork has its arguments too, but does not lead a session under Orca.
                around = list(takewhile(lambda each: each.name() == "bwrap", process.parents()))
                leads = bool(around) or os.getsid(pid) == pid
                is_provider = self._provider_argument in words and leads
                if run and words and process.name() not in ("bwrap", "nsenter"):
                    description = f"{' '.join(words)[:60]} in {folder.name}"
                    about = (is_provider, description, [process, *around][-1].pid)
                    return Member(process, folder.name, frozenset(run), *about)
        return None

    def _check_alone(self, provider: Member) -> None:
        for other in self._members.values():
            if other.chat != provider.chat or other.run == provider.run:
                continue
            if is_alive(other.process) and is_alive(provider.process):
                if other.is_provider:
                    self._record.twins.append(provider.chat)
                else:
                    self._record.orphans.append(f"{other.description}, beside a new provider")
