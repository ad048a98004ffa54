"""How a worker finds its way back to Redis."""

import logging
import time

from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu import Connection
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

RETRY_EVERY = 0.25


class PromptConsumer(Consumer):
    """Celery's own waits up to 30 s between tries, and logs an error for each."""

    def ensure_connected(self, conn: Connection) -> Connection:
        reported = False
        while True:
            maybe_shutdown()
            try:
                return conn.ensure_connection(max_retries=0)
            except OperationalError as error:
                if not reported:
                    logger.warning("Redis does not answer; waiting for it: %s", error)
                reported = True
                time.sleep(RETRY_EVERY)
