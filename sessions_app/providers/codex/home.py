"""Mending what a killed Codex leaves in its home.

At its first start, and after some upgrades, Codex indexes its transcripts under a lease in its
database. If it is killed meanwhile, the lease stands for 15 minutes, and every Codex with that
home waits 30 seconds and exits.
"""

import sqlite3
import tomllib
from contextlib import closing, suppress
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.contract import Environment, Launch

LEASED = "SELECT 1 FROM backfill_state WHERE status = 'running'"
RELEASE = "UPDATE backfill_state SET status = 'pending' WHERE status = 'running'"


def codex_home(environment: Environment) -> Path:
    return files.agent_home(environment, "CODEX_HOME", ".codex")


def release_dead_lease(launch: Launch) -> None:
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
