"""A worker's one asyncio loop: actors, a heartbeat, and a sweep that makes wakes optional."""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import connection

from orca_web.data_folder import try_lock
from sessions_app.actions import repositories, search, workers
from sessions_app.actions.leases import worker_mark
from sessions_app.git.command import GitError
from sessions_app.git.worktrees import WorktreePlan, create_worktree
from sessions_app.models import Worktree
from sessions_app.runtime.actor import Actor
from sessions_app.runtime.context import Context
from sessions_app.runtime.folders import FolderWatch
from sessions_app.runtime.idle import retire_idle
from sessions_app.runtime.jobs import run_job
from sessions_app.runtime.reaper import Reaper
from sessions_app.runtime.recovery import recover_if_dead, report_if_dead, settle_abandoned
from sessions_app.runtime.threads import on_own_thread
from sessions_app.sandbox import sandbox_trouble
from sessions_app.supervision import supervisor

logger = logging.getLogger(__name__)


class Runtime:
    """Its public methods may be called from any thread; the rest runs on the loop."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._actors: dict[UUID, Actor] = {}
        # At most one task for each chat, worktree, worktree's job or dead worker, by its id.
        self._jobs: dict[Hashable, asyncio.Task[None]] = {}
        self._builders = ThreadPoolExecutor(2, "checkout")
        self._migrations = workers.known_migrations()
        self._sweep_now = asyncio.Event()
        self._stopping = asyncio.Event()
        self._started: Future[None] = Future()
        self._thread = threading.Thread(target=self._serve, name="runtime", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._started.result()

    def wake(self, chat_id: UUID | None) -> None:
        self._call(partial(self._wake_actor, chat_id) if chat_id else self._sweep_now.set)

    def attend(self, chat_id: UUID) -> None:
        if self.context.accepting:
            with closing(connection):
                supervisor().attend(chat_id, self.context.worker_id)

    def stop(self) -> None:
        if self._thread.is_alive():
            self._call(self._stopping.set)
            self._thread.join()

    def _call(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback)

    def _serve(self) -> None:
        data, worker_id = self.context.config.data, self.context.worker_id
        self._heartbeat_file = data.heartbeat(os.getpid())
        self._reaper = Reaper(worker_mark(worker_id), self.context.timings.sigterm_grace)
        try:
            # Locked before the worker's row exists, so that no neighbour takes us for dead.
            lock = try_lock(data.worker_lock(worker_id))
            assert lock
            with lock:
                asyncio.run(self._main())
        except BaseException as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
        finally:
            self.context.tools.close()
            self._reaper.close()
            self._heartbeat_file.unlink(missing_ok=True)
            data.worker_lock(worker_id).unlink(missing_ok=True)

    async def _main(self) -> None:
        context, timings, worker_id = self.context, self.context.timings, self.context.worker_id
        self._loop = asyncio.get_running_loop()
        trouble = await asyncio.to_thread(sandbox_trouble)
        await context.db(
            workers.register, worker_id, context.host_id, context.config.host_name, trouble
        )
        # Before we take any chat, or a prompt that a dead worker queued could still go out.
        for neighbour in await context.db(
            workers.neighbours_of, context.worker_id, context.host_id
        ):
            await report_if_dead(context, neighbour)
        await self._beat()
        self._started.set_result(None)
        chores = [
            asyncio.create_task(_repeat(self._show_life, timings.heartbeat, asyncio.Event())),
            asyncio.create_task(_repeat(self._beat, timings.heartbeat, asyncio.Event())),
            asyncio.create_task(_repeat(self._sweep, timings.sweep, self._sweep_now)),
            asyncio.create_task(_repeat(self._index, timings.heartbeat, asyncio.Event())),
            asyncio.create_task(self._watch_folders()),
        ]
        await self._stopping.wait()
        for chore in chores:
            chore.cancel()
        context.accepting = False
        context.stopping.set()
        for actor in self._actors.values():
            actor.shut_down()
        # What is not settled in time, the next worker on this host settles.
        with suppress(TimeoutError):
            async with asyncio.timeout(timings.shutdown):
                await _logging_faults(partial(context.db, supervisor().worker_gone, worker_id))
                await asyncio.gather(*self._jobs.values())
                await context.db(workers.retire, context.worker_id)
                await context.db.disconnect()

    async def _show_life(self) -> None:
        """Apart from the database, whose trouble a new worker would not cure."""
        self._reaper.keep_alive()
        self._heartbeat_file.touch()

    async def _beat(self) -> None:
        reason = await self.context.db(workers.beat, self.context.worker_id, self._migrations)
        if reason and (self.context.accepting or not self._started.done()):
            logger.error("Taking no chats. %s", reason)
        self.context.accepting = not reason

    async def _index(self) -> None:
        more = True
        while more and self.context.accepting:
            more = await self.context.db(search.index_some)
            await asyncio.sleep(0.05)  # the web process has writes of its own

    async def _watch_folders(self) -> None:
        every = self.context.timings.folders
        await asyncio.sleep(every)  # so as not to slow the start
        await _repeat(FolderWatch(self.context).look, every, asyncio.Event())

    async def _sweep(self) -> None:
        context = self.context
        survey = await context.db(workers.survey, context.worker_id, context.host_id)
        for neighbour in survey.neighbours:
            self._begin(neighbour, partial(recover_if_dead, context, neighbour))
        for worktree in survey.unbuilt:
            self._begin(worktree.id, partial(self._build, worktree))
        for job_id in survey.jobs if context.accepting else ():
            self._begin(job_id, partial(self._do, job_id))
        for chat_id in survey.supervised:
            self._begin(("supervision", chat_id), partial(self._attend, chat_id))
        # An actor is a job too, so this reaches only leases that have lost theirs.
        for lease in survey.leases:
            self._begin(lease.chat_id, partial(settle_abandoned, context, lease))
        for chat_id in survey.owed:
            self._wake_actor(chat_id)
        runs = [actor.run for actor in self._actors.values() if actor.run]
        fences = {lease.chat_id: lease.fence for lease in survey.leases}
        for run in runs:
            if fences.get(run.claim.chat_id) != run.claim.fence:
                run.wake()  # its next write will be refused, and it will end its provider
        retire_idle(runs, survey.held, context.config)

    def _wake_actor(self, chat_id: UUID) -> None:
        if actor := self._actors.get(chat_id):
            actor.wake()
        elif chat_id not in self._jobs and self.context.accepting:
            actor = self._actors[chat_id] = Actor(self.context, chat_id)
            self._begin(chat_id, actor.act)

    def _begin(self, key: Hashable, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def see_through() -> None:
            try:
                await _logging_faults(job)
            finally:
                del self._jobs[key]
                if isinstance(key, UUID):
                    self._actors.pop(key, None)

        if key not in self._jobs:
            self._jobs[key] = asyncio.create_task(see_through())

    async def _attend(self, chat_id: UUID) -> None:
        await on_own_thread(partial(self.attend, chat_id))

    async def _do(self, job_id: UUID) -> None:
        await on_own_thread(partial(run_job, self.context, job_id))
        self._sweep_now.set()

    async def _build(self, worktree: Worktree) -> None:
        plan = WorktreePlan(worktree.path, worktree.branch, worktree.start)
        error = ""
        try:
            await self._loop.run_in_executor(
                self._builders, create_worktree, worktree.repository.path, plan
            )
        except (GitError, OSError) as failure:
            error = self.context.redact(str(failure))
        await self.context.db(repositories.finish_building, worktree.id, error)
        self._sweep_now.set()


async def _repeat(chore: Callable[[], Awaitable[None]], every: float, now: asyncio.Event) -> None:
    while True:
        now.clear()
        await _logging_faults(chore)
        with suppress(TimeoutError):
            async with asyncio.timeout(every):
                await now.wait()


async def _logging_faults(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:
        logger.exception("A fault in the runtime; the next sweep takes up what it left.")
