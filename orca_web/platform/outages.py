"""A database that is away is no fault of ours: it gets a log line, and the work is tried again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)


DATABASE_OUTAGES = (OperationalError, InterfaceError)


@contextmanager
def skipped_in_an_outage() -> Iterator[None]:
    """For work that something else will come back to."""
    try:
        yield
    except DATABASE_OUTAGES as error:
        logger.warning("The database refused a query: %s", error)
        connection.close()
