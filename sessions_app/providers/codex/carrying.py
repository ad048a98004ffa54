"""Carrying a thread between Codex's home and Orca's sandbox.

Each thread has a folder of its own there, for its rollouts and databases. So no two processes
share one, and nothing runs in it while we fill it. The rollout in the user's home is the truth,
and only grows. If it went on without the sandbox, the folder is made anew from it.
"""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO

from sessions_app.providers import sandboxed
from sessions_app.providers.codex import databases, harmless
from sessions_app.providers.codex.home import (
    ARCHIVED,
    ID,
    about,
    base_of,
    codex_home,
    locked,
    rollouts,
)
from sessions_app.providers.contract import MALFORMED, Environment, Json, Launch

SESSIONS, DATABASES = "sessions", "databases"  # all that a sandbox sees of a thread's folder
NEW, FORK = "new-", "fork-"  # before the mark of the process, until the thread's id is known
DATED = f"{SESSIONS}/[0-9][0-9][0-9][0-9]/[0-9][0-9]/[0-9][0-9]/rollout-{'[0-9T-]' * 19}"
LONGEST_LINE = 64 * 2**20


@dataclass
class Progress:
    """How far a thread's folder and the user's rollout agree."""

    edition: str = ""  # of the Codex that made the databases
    inside: int = 0  # bytes that need no more carrying
    outside: int = 0  # the size that we left it at
    ordinal: int | None = None  # of its last entry
    overtaken: bool = False  # it has entries that the sandbox lacks
    resumed_at: int = -1  # `inside` at the last start, which moves on with any start that works

    @classmethod
    def of(cls, folder: Path) -> "Progress":
        with suppress(FileNotFoundError, *MALFORMED):
            return cls(**json.loads((folder / "progress.json").read_bytes()))
        return cls(overtaken=True)

    def save(self, folder: Path) -> None:
        (folder / "progress.new").write_text(json.dumps(asdict(self)))
        (folder / "progress.new").replace(folder / "progress.json")


def carry_in(launch: Launch) -> Path:
    """Returns the folder for this start."""
    assert launch.sandbox_home
    assert launch.sandbox_scratch
    home, thread_id = launch.sandbox_home, launch.resume if ID.fullmatch(launch.resume) else ""
    with locked(home):
        _drop_unused(home, launch.sandbox_scratch.parent)
        if thread_id:
            _carry_out(thread_id, launch.environment, launch.folder, home)
        if thread_id and launch.fork_before is None:
            folder = home / thread_id
            if _is_fit(folder, progress := Progress.of(folder), launch):
                replace(progress, resumed_at=progress.inside).save(folder)
                return folder
            _drop(folder)
        else:
            folder = home / f"{FORK if thread_id else NEW}{launch.sandbox_scratch.name}"
            _drop(folder)
        (folder / SESSIONS).mkdir(parents=True)
        databases.make_blank(launch, folder / DATABASES)
        progress = Progress(databases.edition(launch))
        if thread_id and (outside := _outside(launch.environment, thread_id)):
            copy = _copy_in(outside, folder, launch.environment)
            if launch.fork_before is None:
                progress.inside = progress.outside = copy.stat().st_size
        progress.save(folder)
        return folder


def carry_out(thread_id: str, environment: Environment, worktree: Path, home: Path) -> None:
    if ID.fullmatch(thread_id):
        with locked(home):
            _carry_out(thread_id, environment, worktree, home)


def forget(thread_ids: Collection[str], home: Path) -> None:
    for each in filter(ID.fullmatch, thread_ids):
        for folder in [home / each, *(new for new in home.glob(f"{NEW}*") if _inside(new, each))]:
            _drop(folder)


def _carry_out(thread_id: str, environment: Environment, worktree: Path, home: Path) -> None:
    folder, outside = home / thread_id, _outside(environment, thread_id)
    if not (outside or folder.exists()):
        begun = [*home.glob(f"{NEW}*"), *home.glob(f"{FORK}*")]
        folder = next((each for each in begun if _inside(each, thread_id)), folder)
    forked = folder.name.startswith(FORK)  # no agent has run there
    if folder.name.startswith(NEW):
        folder = folder.rename(home / thread_id)  # its mounts move with it
    name = outside.relative_to(codex_home(environment)) if outside else _inside(folder, thread_id)
    if not name:
        return
    try:
        source = sandboxed.open_plain(folder, name)
    except OSError:
        return  # the thread is not there, or the agent has spoilt its copy
    progress = Progress.of(folder)
    if not outside:
        progress = Progress(progress.edition)
    with source:
        _append(source, codex_home(environment) / name, progress, thread_id, worktree, forked)
    progress.save(folder)
    if forked:
        _drop(folder)


def _append(
    source: BinaryIO, to: Path, progress: Progress, thread_id: str, worktree: Path, forked: bool
) -> None:
    to.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(to, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as outside:
        there = _catch_up(outside, progress)
        source.seek(progress.inside)
        for entry, progress.inside in _entries(source):
            if outside.tell():
                kept = harmless.later_entry(entry, worktree)
            else:
                kept = harmless.first_entry(entry, thread_id, worktree, forked=forked)
            if kept and not (there and _digest(kept) in there):
                if isinstance(own := kept.get("ordinal"), int):  # Codex counts without gaps
                    next_one = own if progress.ordinal is None else progress.ordinal + 1
                    progress.ordinal = kept["ordinal"] = next_one
                outside.write(json.dumps(kept, separators=(",", ":")).encode() + b"\n")
        progress.outside = outside.tell()
    if not progress.outside:
        to.unlink()


def _catch_up(outside: BinaryIO, progress: Progress) -> set[int]:
    """Returns what a terminal has added since, or what we did before a kill."""
    size, there = outside.seek(0, os.SEEK_END), set()
    progress.overtaken |= size != progress.outside
    if size and (size != progress.outside or progress.ordinal is None):
        outside.seek(0 if progress.ordinal is None else min(size, progress.outside))
        for entry, end in _entries(outside):
            if isinstance(entry.get("ordinal"), int):
                progress.ordinal = entry["ordinal"]
            if end > progress.outside:
                there.add(_digest(entry))
        outside.seek(size - 1)
        if outside.read(1) != b"\n":
            outside.write(b"\n")
    return there


def _entries(rollout: BinaryIO) -> Iterator[tuple[Json, int]]:
    """Each with the place where it ends. A line that is still being written is left for later."""
    size = os.fstat(rollout.fileno()).st_size
    while rollout.tell() < size and (line := rollout.readline(LONGEST_LINE)):
        with suppress(ValueError, RecursionError):
            if line.endswith(b"\n") and isinstance(entry := json.loads(line), dict):
                json.dumps([[[[entry]]]])  # one that is nested too deeply must fail here
                yield entry, rollout.tell()


def _digest(entry: Json) -> int:
    return hash(json.dumps([entry.get("timestamp"), entry.get("payload")]))


def _is_fit(folder: Path, progress: Progress, launch: Launch) -> bool:
    """Whether a start can go on from what the last one left."""
    if progress.resumed_at == progress.inside:  # the agent may have damaged its databases
        return False
    outside = _outside(launch.environment, launch.resume)
    if not outside or progress.overtaken or progress.edition != databases.edition(launch):
        return False
    with suppress(OSError):
        name = outside.relative_to(codex_home(launch.environment))
        with sandboxed.open_plain(folder, name) as rollout, os.scandir(folder / DATABASES) as found:
            whole = rollout.seek(0, os.SEEK_END) == progress.inside
            return whole and all(each.is_file(follow_symlinks=False) for each in found)
    return False


def _copy_in(rollout: Path, folder: Path, environment: Environment) -> Path:
    """With the part of each earlier thread that a fork builds on, and none of its later turns."""
    home = codex_home(environment)
    waiting: list[tuple[Path, int | None]] = [(rollout, None)]
    while waiting:
        source, size = waiting.pop()
        name = source.relative_to(home)
        if name.parent.name == ARCHIVED:  # which the sandbox does not see
            name = Path(SESSIONS, *name.name.partition("T")[0].split("-")[1:], name.name)
        if not (copy := folder / name).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            if size is not None:
                os.truncate(copy, min(size, copy.stat().st_size))
            base = about(source).get("history_base")
            if isinstance(base, dict) and isinstance(end := base.get("end_byte_offset"), int):
                waiting += [(found, end)] if (found := base_of(base, environment)) else []
    return folder / rollout.relative_to(home)


def _outside(environment: Environment, thread_id: str) -> Path | None:
    found = rollouts(environment, thread_id)
    return max(found, key=lambda each: each.stat().st_mtime, default=None)


def _inside(folder: Path, thread_id: str) -> Path | None:
    found = folder.glob(f"{DATED}-{thread_id}.jsonl")
    return next((each.relative_to(folder) for each in found), None)


def _drop_unused(home: Path, scratches: Path) -> None:
    """Those of processes that ended before they had a turn."""
    for folder in home.glob(f"{NEW}*"):
        ended = not (scratches / folder.name.removeprefix(NEW)).exists()
        if ended and not any(folder.glob(f"{SESSIONS}/*")):
            _drop(folder)


def _drop(folder: Path) -> None:
    """Its name is free even if the agent has made a part of it hard to remove."""
    with suppress(FileNotFoundError, RecursionError):
        shutil.rmtree(folder.rename(folder.with_name(f"old-{uuid.uuid4()}")), ignore_errors=True)
