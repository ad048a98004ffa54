from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from django.apps import apps
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder


def give_back_connection() -> None:
    """Before a wait, or twenty waiters would leave their whole process without a connection."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


def needs_migration() -> bool:
    return not known_migrations() <= applied_migrations()


def known_migrations() -> frozenset[tuple[str, str]]:
    """Each with its app. By the names of their files, which would stay in memory if imported."""
    packages = {app.label: f"{app.name}.migrations" for app in apps.get_app_configs()}
    return _unsquashed(
        (app, file.name)
        for app, package in packages.items()
        if find_spec(package)
        for file in iter_modules(import_module(package).__path__)
    )


def applied_migrations() -> frozenset[tuple[str, str]]:
    return _unsquashed(MigrationRecorder(connection).applied_migrations())


def _unsquashed(migrations: Iterable[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    """A database that has had all that a squashed migration replaces need not name it too."""
    return frozenset((app, name) for app, name in migrations if "_squashed_" not in name)


def refers_to_nothing(error: Exception) -> bool:
    """Whether a foreign key refused the write, by SQLite's code or by PostgreSQL's."""
    codes = {getattr(error.__cause__, name, "") for name in ("sqlite_errorname", "sqlstate")}
    return not codes.isdisjoint({"SQLITE_CONSTRAINT_FOREIGNKEY", "23503"})
