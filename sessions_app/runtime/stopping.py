"""Telling git, as it runs, whether the user has cancelled its work."""

from contextlib import closing, suppress
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from orca_web.outages import DATABASE_OUTAGES


def is_called_off(cancelled: QuerySet[Any]) -> bool:
    """Git may run for minutes, so no connection is kept. An outage is no reason to stop it."""
    with suppress(*DATABASE_OUTAGES), closing(connection):
        return cancelled.exists()
    return False
