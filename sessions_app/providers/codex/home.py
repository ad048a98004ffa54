"""Codex's home, and mending what a killed Codex leaves in it.

At its first start, and after some upgrades, Codex indexes its transcripts under a lease in its
database. If it is killed meanwhile, the lease stands for 15 minutes, and every Codex with that
home waits 30 seconds and exits.
"""

import fcntl
import glob
import os
import re
import sqlite3
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.contract import Environment, Json, Launch

ARCHIVED = "archived_sessions"
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
LEASED = "SELECT 1 FROM backfill_state WHERE status = 'running'"
RELEASE = "UPDATE backfill_state SET status = 'pending' WHERE status = 'running'"


def codex_home(environment: Environment) -> Path:
    return files.agent_home(environment, "CODEX_HOME", ".codex")


def rollouts(
    environment: Environment, thread_id: str = "", *, archived_too: bool = False
) -> list[Path]:
    home = codex_home(environment)
    name = f"*{glob.escape(thread_id)}*" if thread_id else "*"
    folders = ["sessions/*/*/*", *([ARCHIVED] if archived_too else [])]
    return [each for folder in folders for each in home.glob(f"{folder}/rollout-{name}.jsonl")]


def base_of(history_base: Json, environment: Environment) -> Path | None:
    """The rollout that another builds on. A thread's later ones add an id of their own to its."""
    named = str(history_base.get("thread_id"))
    found = rollouts(environment, named, archived_too=True) if ID.fullmatch(named) else []
    return next((each for each in found if each.stem.endswith(named)), None)


def about(rollout: Path) -> Json:
    match next(files.entries(rollout), None):
        case {"type": "session_meta", "payload": dict(found)}:
            return found
    return {}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Against Orca's other threads and workers."""
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def release_dead_lease(launch: Launch) -> None:
    if launch.sandbox_home:  # its databases come with the indexing done
        return
    for path in _database_folder(launch.environment).glob("state_*.sqlite"):
        with suppress(sqlite3.Error):
            with closing(sqlite3.connect(path, timeout=0)) as database:
                if not database.execute(LEASED).fetchall():
                    continue
            with closing(sqlite3.connect(path, timeout=0)) as database, database:
                # Refused while any other process has the database open, so the holder is dead.
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
                database.execute(RELEASE)


def _database_folder(environment: Environment) -> Path:
    home, configured = codex_home(environment), ""
    with suppress(OSError, ValueError):  # Codex will say what is wrong with the file
        configured = tomllib.loads((home / "config.toml").read_text("utf-8")).get("sqlite_home", "")
    return home / Path(str(configured) or environment.get("CODEX_SQLITE_HOME", "")).expanduser()
