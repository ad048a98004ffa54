"""A worker's sign of life to the database, and what it does when that does not get through."""

import asyncio
import logging
from collections.abc import Callable

from orca_web.platform import disk
from sessions_app.actions import workers
from sessions_app.models import Worker, all_agents
from sessions_app.processes.sandbox import sandbox_trouble
from sessions_app.processes.sandbox_trial import loopback_trouble
from sessions_app.queries import problems
from sessions_app.runtime.context import Context
from sessions_app.runtime.provider.run import Run
from sessions_app.runtime.worker.vitals import take_vitals

logger = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, context: Context, runs: Callable[[], list[Run]]) -> None:
        self._context, self._runs = context, runs
        self._migrations = workers.known_migrations()
        self._reason = ""
        self._beating = False
        self._silence = 0.0

    async def register(self) -> None:
        context, trouble = self._context, await asyncio.to_thread(sandbox_trouble)
        further = "" if trouble else await asyncio.to_thread(loopback_trouble)
        about = (context.config.host_name, trouble, context.config.capacity, further)
        await context.db(workers.register, context.worker_id, context.host_id, *about)

    async def beat(self) -> None:
        try:
            await self._beat()
        except Worker.DoesNotExist:
            logger.warning("This host was removed while it was out of reach; adding it again.")
            await self.register()
            await self._beat()

    async def _beat(self) -> None:
        context = self._context
        self._beating = True
        if disk.has_refused_lately():
            return  # a worker that can store nothing else must not seem well
        agents = await context.db.at_once(all_agents)
        pids = {run.claim.chat_id: run.pid for run in self._runs() if run.pid}
        vitals = await asyncio.to_thread(take_vitals, context, agents.values(), pids)
        reason = await context.db.at_once(workers.beat, context.worker_id, self._migrations, vitals)
        self._beating, self._silence = False, 0.0
        if reason and not self._reason:
            logger.error("Taking no chats. %s", reason)
        self._reason, context.accepting = reason, not reason

    async def end_providers_if_cut_off(self) -> None:
        """Called at each tick. Ticks are counted, since a sleep or a freeze is no outage."""
        self._silence += self._context.timings.sweep
        bound = self._context.config.offline_seconds
        cut_off = self._beating and self._silence >= bound
        if cut_off and (runs := [run for run in self._runs() if not run.ending]):
            logger.error("Nothing could be stored for %g s; ending %d agents.", bound, len(runs))
            for run in runs:
                run.interrupt(problems.cut_off(bound))
