"""Rows in bulk, written straight into a running product's database."""

import sqlite3
import uuid
from collections.abc import Iterable
from contextlib import closing, contextmanager

from tests.support.product import Product


@contextmanager
def database_of(product: Product):
    with closing(sqlite3.connect(product.folder / "data" / "orca.sqlite3", timeout=60)) as database:
        database.row_factory = sqlite3.Row
        yield database


def add_answers(product: Product, chat: str, texts: Iterable[str], *, indexed: bool) -> None:
    chat = uuid.UUID(chat).hex
    rows = [(chat, seq, seq, text, indexed) for seq, text in enumerate(texts, 1)]
    with database_of(product) as database, database:
        database.executemany(
            "INSERT INTO sessions_app_item (chat_id, seq, block, text, indexed, revision, kind,"
            " state, key, data, created_at, updated_at) VALUES"
            " (?, ?, ?, ?, ?, 0, 'assistant', 'done', '', '{}', datetime(), datetime())",
            rows,
        )
        database.execute(
            "UPDATE sessions_app_chat SET last_seq = ? WHERE id = ?", [len(rows), chat]
        )


def copy_chat(product: Product, chat: str, times: int) -> None:
    """An empty one."""
    ids = [uuid.uuid4().hex for _ in range(times)]
    with database_of(product) as database, database:
        for table, key in (("sessions_app_chat", "id"), ("sessions_app_lease", "chat_id")):
            query = f"SELECT * FROM {table} WHERE {key} = ?"
            model = dict(database.execute(query, [uuid.UUID(chat).hex]).fetchone())
            insert = f"INSERT INTO {table} VALUES ({', '.join(f':{name}' for name in model)})"
            database.executemany(insert, [model | {key: id_} for id_ in ids])
