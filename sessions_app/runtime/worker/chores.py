"""Work that the runtime does again and again, and that no fault may end."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from django.core.exceptions import ObjectDoesNotExist

from sessions_app.rules.refusals import NotFound

logger = logging.getLogger(__name__)

Chore = Callable[[], Awaitable[None]]


async def repeat(chore: Chore, every: float) -> None:
    never = asyncio.Event()
    while True:
        await do_and_rest(chore, every, never)


async def do_and_rest(chore: Chore, period: float, again: asyncio.Event) -> None:
    again.clear()
    began = time.monotonic()
    await logging_faults(chore)
    # The time that it took counts, but a slow one must not run without a break.
    await rest(max(began + period - time.monotonic(), period / 2), again)


async def rest(seconds: float, until: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await until.wait()


async def logging_faults(chore: Chore) -> None:
    try:
        await chore()
    except (NotFound, ObjectDoesNotExist) as error:
        logger.info("Something was deleted while the runtime was looking at it: %s", error)
    except Exception:
        logger.exception("A fault in the runtime; the next sweep takes up what it left.")
