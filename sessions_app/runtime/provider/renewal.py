"""Keeping fresh the sign-in that is lent to an agent in a sandbox. An idle agent costs nothing."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

logger = logging.getLogger(__name__)

EVERY = 0.5  # seconds; Claude gives up on a refused token after two
PATIENCE = 1  # seconds for which a run may be kept from hearing a Stop


class Renewal:
    def __init__(self, renew: Callable[[], None]) -> None:
        self._renew = renew
        # Not the loop's threads, which a slow network would take from all other work.
        self._thread = ThreadPoolExecutor(1)
        self._working = False
        self._watch: asyncio.Task[None] | None = None
        self._for_message: dict[UUID, asyncio.Future[None]] = {}

    def keep_fresh(self, *, working: bool) -> None:
        """Renews once, and goes on until it is told that the agent no longer works."""
        self._working = working
        if not self._watch or self._watch.done():
            self._watch = asyncio.create_task(self._while_working())

    async def ready_for(self, message_id: UUID, wake: Callable[[], None]) -> bool:
        """If not, it calls `wake` when it is."""
        if message_id not in self._for_message:
            self._for_message = {message_id: self._begin()}
        renewed = self._for_message[message_id]
        await asyncio.wait([renewed], timeout=PATIENCE)
        if not renewed.done():
            renewed.add_done_callback(lambda _: wake())
        return renewed.done()

    def close(self) -> None:
        """A renewal that has begun goes on, since its new token would else be lost."""
        if self._watch:
            self._watch.cancel()
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _while_working(self) -> None:
        while True:
            await self._begin()
            await asyncio.sleep(EVERY)
            if not self._working:
                return

    def _begin(self) -> asyncio.Future[None]:
        return asyncio.get_running_loop().run_in_executor(self._thread, self._once)

    def _once(self) -> None:
        try:
            self._renew()
        except FileNotFoundError:
            pass  # its sandbox has ended meanwhile
        except OSError as error:
            logger.warning("Could not lend an agent its sign-in: %s", error)
