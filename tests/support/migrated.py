"""A database that the real command has migrated, to copy. Migrating takes longer than a start."""

import fcntl
import os
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.servers.postgres import new_database

# Names a folder in which the processes of one run share what the first of them has made.
SHARED_FOLDER = "TEST_SHARED_FOLDER"


@cache
def sqlite_content() -> bytes:
    def make() -> bytes:
        with tempfile.TemporaryDirectory(prefix="orca-migrated-") as folder:
            _migrate(folder)
            with closing(sqlite3.connect(Path(folder, "data", "orca.sqlite3"))) as database:
                return database.serialize()

    return _once_a_run("sqlite", make)


@cache
def postgres_template(server: str) -> str:
    def make() -> bytes:
        url = new_database(server)
        with tempfile.TemporaryDirectory(prefix="orca-migrated-") as folder:
            _migrate(folder, url)
        return urlsplit(url).path.lstrip("/").encode()

    return _once_a_run(f"postgres-{zlib.crc32(server.encode())}", make).decode()


def _migrate(folder: str, url: str = "") -> None:
    command = [Path(sys.executable).with_name("orca-web"), "manage", "migrate", "-v0"]
    environment = {"HOME": folder, "ORCA_DATA_DIR": f"{folder}/data", "ORCA_DATABASE_URL": url}
    subprocess.run(command, env=environment, check=True)


def _once_a_run(name: str, make: Callable[[], bytes]) -> bytes:
    if SHARED_FOLDER not in os.environ:
        return make()
    with Path(os.environ[SHARED_FOLDER], name).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (made := file.read()):
            file.write(made := make())
        return made
