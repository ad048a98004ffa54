from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def give_back_connection() -> None:
    """Before a wait, or twenty waiters would leave their whole process without a connection."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


def needs_migration() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
