"""Codex's databases as they are when new. It takes Codex 60 ms to make them, and us one to copy."""

import sqlite3
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from sessions_app.providers.codex.aside import codex_aside
from sessions_app.providers.contract import Launch

_blank: dict[str, dict[str, bytes]] = {}


def edition(launch: Launch) -> str:
    """It changes with an upgrade."""
    about = launch.program.stat()
    return f"{about.st_ino}-{about.st_size}-{about.st_mtime_ns}"


def make_blank(launch: Launch, folder: Path) -> None:
    folder.mkdir()
    with suppress(OSError, sqlite3.Error):  # Codex will make its own, or say why it cannot
        if (key := edition(launch)) not in _blank:
            _blank[key] = _made_by_codex(launch)
    for name, packed in _blank.get(edition(launch), {}).items():
        (folder / name).write_bytes(zlib.decompress(packed))


def _made_by_codex(launch: Launch) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        environment = {**launch.environment, "CODEX_HOME": home}
        quiet = ("-c", f"sqlite_home='{home}'", "-c", "analytics.enabled=false")
        with codex_aside([*launch.command, *quiet], environment):
            pass
        made = {}
        for path in Path(home).glob("*.sqlite"):
            with closing(sqlite3.connect(path)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            made[path.name] = zlib.compress(path.read_bytes(), 1)
        return made
