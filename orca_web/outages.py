"""A database that is away is no fault of ours: it gets a log line, and the work is tried again."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

DATABASE_OUTAGES = (OperationalError, InterfaceError)
RETRY_EVERY = 1  # second
_NEVER = threading.Event()


@contextmanager
def skipped_in_an_outage() -> Iterator[None]:
    """For work that something else will come back to."""
    try:
        yield
    except DATABASE_OUTAGES as error:
        logger.warning("The database refused a query: %s", error)
        connection.close()


def insisting(action: Callable[[], T], until: threading.Event = _NEVER) -> T | None:
    """Only a daemon thread may leave out `until`, since it could then wait for ever."""
    while not until.is_set():
        with skipped_in_an_outage():
            return action()
        until.wait(RETRY_EVERY)
    return None
