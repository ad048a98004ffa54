"""Starting Django and reaching its database, for the commands that need them."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.db import Error, connection

from orca_web.cli.checks import (
    check_data_folder,
    check_database_driver,
    uses_postgres,
    without_secrets,
)
from orca_web.cli.errors import CommandFailed, one_line
from orca_web.platform.config import Config
from orca_web.platform.database import needs_migration

# After each system call, a thread may wait this long for the interpreter while another computes.
# At Python's 5 ms, finding a dead provider's leftovers took over a second in a busy worker.
SWITCH_SECONDS = 0.0005

M_ARENA_MAX = -8  # from malloc.h


def set_up_django(config: Config) -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(20_000)  # imports make little garbage, and many objects to look through
    # glibc would keep a heap for each thread, though only one runs Python at a time.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    check_data_folder(config)
    check_database_driver(config)
    # Not a default: the user's shell may name the settings of a project of their own.
    os.environ["DJANGO_SETTINGS_MODULE"] = "orca_web.settings"
    django.setup()


def settle_in() -> None:
    """Once the code is loaded. The collector passes over that from now on, and so can run often."""
    gc.freeze()
    gc.set_threshold(2000)


def database_address(config: Config) -> str:
    return (
        without_secrets(config.database_url) if config.database_url else str(config.data.database)
    )


@contextmanager
def reaching_database(config: Config) -> Iterator[None]:
    """Turns a failure of the database, on entry or inside, into a `CommandFailed`."""
    try:
        if uses_postgres(config):
            _connect_without_pool()
        yield
    except Error as error:
        if uses_postgres(config):
            mend = "See that it is running, or correct ORCA_DATABASE_URL."
        else:
            mend = "See that the file is a SQLite database and that you can write to its folder."
        raise CommandFailed(
            f"Cannot use the database at {database_address(config)}: {one_line(error)}. {mend}"
        ) from None
    finally:
        connection.close()


def check_migrated(config: Config) -> None:
    with reaching_database(config):
        if needs_migration():
            raise CommandFailed("The database is not up to date. Run: orca-web manage migrate")


def _connect_without_pool() -> None:
    # The pool would try for 30 s, and then report a timeout in place of the reason.
    import psycopg

    with connection.wrap_database_errors:
        psycopg.connect(**{"connect_timeout": 5, **connection.get_connection_params()}).close()
