from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def give_back_connection() -> None:
    """Before a wait, or twenty waiters would leave their whole process without a connection."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


def needs_migration() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def refers_to_nothing(error: Exception) -> bool:
    """Whether a foreign key refused the write, by SQLite's code or by PostgreSQL's."""
    codes = {getattr(error.__cause__, name, "") for name in ("sqlite_errorname", "sqlstate")}
    return not codes.isdisjoint({"SQLITE_CONSTRAINT_FOREIGNKEY", "23503"})
