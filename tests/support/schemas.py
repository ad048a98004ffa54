"""A database's tables as it describes them itself, to compare two ways of making them."""

import re

from django.db import connection

POSTGRES = """
    SELECT table_name::text, concat_ws(' ', column_name, udt_name, character_maximum_length,
        is_nullable, column_default, is_identity, collation_name)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL
    SELECT conrelid::regclass::text, concat_ws(' ', conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL
    SELECT tablename::text, indexdef FROM pg_indexes WHERE schemaname = 'public'
"""
SQLITE = "SELECT tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL"
# Django and PostgreSQL make these up from what the table and the column were called at the time.
MADE_UP_NAME = re.compile(r'(^|(?<=INDEX ))"?(sessions|review)_app_\w+"?')


def schema() -> dict[str, list[str]]:
    """Each table's columns, constraints and indexes, whatever their order."""
    with connection.cursor() as cursor:
        cursor.execute(SQLITE if connection.vendor == "sqlite" else POSTGRES)
        rows = cursor.fetchall()
    tables = {}
    for table, sql in rows:
        parts = _definitions(sql) if sql.startswith("CREATE TABLE") else [sql]
        tables.setdefault(table, []).extend(MADE_UP_NAME.sub("", part) for part in parts)
    return {table: sorted(parts) for table, parts in tables.items()}


def _definitions(create_table: str) -> list[str]:
    parts, depth = [""], 0
    for character in create_table[create_table.index("(") + 1 : create_table.rindex(")")]:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
