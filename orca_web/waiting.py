"""Waiting without a pooled connection, or twenty waiters would starve their whole process."""

import time

from django.db import connection


def give_back_connection() -> None:
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


def pause(seconds: float) -> None:
    give_back_connection()
    time.sleep(seconds)
