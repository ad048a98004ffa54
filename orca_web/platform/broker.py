"""How a worker gets over the loss of Redis."""

import logging
import time
import warnings

import redis
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu import Connection
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

RETRY_EVERY = 0.25
REDIS_OUTAGES = (redis.ConnectionError, redis.TimeoutError)


def quieten_outages() -> None:
    """Celery prints tracebacks if Redis goes in mid-task, as if it had met a fault."""
    logging.getLogger("celery.worker.request").addFilter(_as_one_line)
    # Whoever asked reports an answer that could not be stored.
    unstored = r"Exception raised outside body: \S*(Connection|Timeout)Error"
    warnings.filterwarnings("ignore", unstored)


def _as_one_line(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], REDIS_OUTAGES):
        logger.warning("Redis did not answer: %s", record.exc_info[1])
        return False
    return True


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
