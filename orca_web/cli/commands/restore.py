"""`orca-web restore`: fill an unused database, of either engine, from a backup."""

import sqlite3
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from orca_web.cli.database import database_address, reaching_database, set_up_django
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    source = Path(arguments.file).expanduser().absolute()
    set_up_django(config)
    from orca_web.backups import Unusable, restore

    try:
        _check_intact(source)
        with reaching_database(config):
            rows = restore(source)
    except OSError as error:
        raise CommandFailed(f"Cannot restore {source}: {error.strerror}.") from None
    except (Unusable, sqlite3.Error) as error:
        raise CommandFailed(f"Cannot restore {source}: {error}") from None
    print(f"Restored {rows:,} rows into {database_address(config)}.")
    print("Users, roles and tokens are as they were then. Revoke again what was revoked since.")
    return 0


def _check_intact(source: Path) -> None:
    source.open("rb").close()  # for a better reason than SQLite's
    with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as file:
        [verdict] = file.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(f"it is damaged ({verdict})")
