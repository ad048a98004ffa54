"""A database that is away is no fault of ours: it gets a log line, and the work is tried again."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

DATABASE_OUTAGES = (OperationalError, InterfaceError)
RETRY_EVERY = 1  # second


@contextmanager
def skipped_in_an_outage() -> Iterator[None]:
    """For work that something else will come back to."""
    try:
        yield
    except DATABASE_OUTAGES as error:
        logger.warning("The database refused a query: %s", error)
        connection.close()


def insisting(action: Callable[[], T]) -> T:
    """Only for a daemon thread, since it may never return."""
    while True:
        with skipped_in_an_outage():
            return action()
        time.sleep(RETRY_EVERY)
