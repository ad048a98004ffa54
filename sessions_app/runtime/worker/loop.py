"""A worker's one asyncio loop: actors, a heartbeat, and a sweep that makes wakes optional."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import connection

from orca_web.platform import logs
from orca_web.platform.data_folder import try_lock
from orca_web.platform.outages import skipped_in_an_outage
from sessions_app.actions import workers
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.processes.reaper import Reaper
from sessions_app.processes.threads import on_own_thread
from sessions_app.queries import search
from sessions_app.rules.refusals import NotFound
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from sessions_app.runtime.provider import open_texts
from sessions_app.runtime.provider.run import Run
from sessions_app.runtime.sandbox.tending import SandboxWatch
from sessions_app.runtime.streams.serving import serve_streams
from sessions_app.runtime.worker import keeping, stores
from sessions_app.runtime.worker.actor import Actor
from sessions_app.runtime.worker.chores import do_and_rest, logging_faults, repeat, rest
from sessions_app.runtime.worker.folders import FolderWatch
from sessions_app.runtime.worker.heartbeat import Heartbeat
from sessions_app.runtime.worker.idle import make_room, retire_idle
from sessions_app.runtime.worker.recovery import recover_if_dead, report_if_dead, settle_abandoned
from sessions_app.runtime.worker.terminals import TerminalWatch
from sessions_app.supervision import supervisor

logger = logging.getLogger(__name__)


class Runtime:
    """Its public methods may be called from any thread; the rest runs on the loop."""

    def __init__(self, context: Context, when_drained: Callable[[], None] = lambda: None) -> None:
        self.context = context
        self._when_drained = when_drained
        self._draining = self._drained = self._quiet = False
        self._actors: dict[UUID, Actor] = {}
        # At most one task for each chat, host job or dead worker, by its id.
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._heartbeat = Heartbeat(context, self._runs)
        self._sandboxes = SandboxWatch(context)
        self._sweep_now = asyncio.Event()
        self._stopping = asyncio.Event()
        self._started: Future[None] = Future()
        self._thread = threading.Thread(target=self._serve, name="runtime", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._started.result()

    def wake(self, chat_id: UUID | None = None) -> None:
        if chat_id:
            self._call(partial(self._wake_actor, chat_id))
        else:
            self._call(self._sweep_now.set)

    def reconcile(self, chat_id: UUID) -> None:
        if self.context.accepting:
            if_deleted = suppress(NotFound)
            with closing(connection), logs.about(chat=chat_id), skipped_in_an_outage(), if_deleted:
                supervisor().reconcile(chat_id, self.context.worker_id)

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
            self.context.mirrors.close()
            self.context.networks.close()
            self._reaper.close()
            self._heartbeat_file.unlink(missing_ok=True)
            data.worker_lock(worker_id).unlink(missing_ok=True)

    async def _main(self) -> None:
        context, timings, worker_id = self.context, self.context.timings, self.context.worker_id
        self._loop = asyncio.get_running_loop()
        await self._heartbeat.register()
        # Before we take any chat, or a prompt that a dead worker queued could still go out.
        for neighbour in await context.db(
            workers.neighbours_of, context.worker_id, context.host_id
        ):
            await report_if_dead(context, neighbour)
        await self._heartbeat.beat()
        self._started.set_result(None)
        chores = [
            asyncio.create_task(chore)
            for chore in (
                repeat(self._show_life, timings.heartbeat),
                repeat(self._heartbeat.beat, timings.heartbeat),
                repeat(self._heartbeat.end_providers_if_cut_off, timings.sweep),
                self._keep_sweeping(),
                repeat(self._store_texts, timings.store_text),
                repeat(self._index, timings.heartbeat),
                self._watch_folders(),
                TerminalWatch(context).keep_watching(),
                serve_streams(context),
                logging_faults(self._sandboxes.clear_leftovers),
                repeat(self._sandboxes.look, timings.sandboxes),
                repeat(partial(keeping.keep_conversations, context), keeping.EVERY),
                repeat(partial(stores.tend_stores, context), stores.EVERY),
            )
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
                if not self._drained:
                    await logging_faults(partial(context.db, supervisor().worker_gone, worker_id))
                await asyncio.gather(*self._tasks.values())
                await asyncio.to_thread(self._sandboxes.clear_idle)
                await context.db(workers.retire, context.worker_id)
                await context.db.disconnect()

    async def _show_life(self) -> None:
        """Apart from the database, whose trouble a new worker would not cure."""
        self._reaper.keep_alive()
        self._heartbeat_file.touch()

    async def _store_texts(self) -> None:
        await open_texts.store_all(self.context.db, (run.texts for run in self._runs()))

    async def _index(self) -> None:
        more = True
        while more and self.context.accepting:
            more = await self.context.db(search.index_some)
            await asyncio.sleep(0.05)  # the web process has writes of its own

    async def _watch_folders(self) -> None:
        every = self.context.timings.folders
        await asyncio.sleep(every)  # so as not to slow the start
        await repeat(FolderWatch(self.context).look, every)

    async def _keep_sweeping(self) -> None:
        timings = self.context.timings
        while True:
            await do_and_rest(self._sweep, timings.sweep, self._sweep_now)
            if self._quiet and not self._tasks:
                await rest(timings.quiet_rest, self._sweep_now)

    async def _sweep(self) -> None:
        context, self._quiet = self.context, False
        survey = await context.db(workers.survey, context.worker_id, context.host_id)
        self._quiet = not any(vars(survey).values())
        if survey.draining and self._drain(survey):
            return
        if context.networks.open():
            await asyncio.to_thread(context.networks.follow_lists)
        for neighbour in survey.neighbours:
            self._begin(neighbour, partial(recover_if_dead, context, neighbour))
        for job_id in survey.jobs if context.accepting else ():
            self._begin(job_id, partial(self._do, job_id))
        for chat_id in survey.supervised:
            self._begin(("supervision", chat_id), partial(self._reconcile, chat_id), chat_id)
        # An actor is a task too, so this reaches only leases that have lost theirs.
        for lease in survey.leases:
            self._begin(lease.chat_id, partial(settle_abandoned, context, lease), lease.chat_id)
        for chat_id in survey.chats:
            self._wake_actor(chat_id)
        runs = self._runs()
        fences = {lease.chat_id: lease.fence for lease in survey.leases}
        for run in runs:
            if fences.get(run.claim.chat_id) != run.claim.fence:
                run.wake()  # its next write will be refused, and it will end its provider
        retire_idle(runs, survey.held, context.config)
        make_room(runs, survey.held, survey.shortage)

    def _runs(self) -> list[Run]:
        return [actor.run for actor in self._actors.values() if actor.run]

    def _drain(self, survey: workers.Survey) -> bool:
        """Returns whether nothing is left to wait for."""
        self._draining = True
        for run in self._runs():
            run.give_way()
        if not (self._drained or survey.leases or survey.jobs or self._tasks):
            logger.info("Drained; stopping.")
            self._drained, self.context.accepting = True, False
            self._when_drained()
        return self._drained

    def _wake_actor(self, chat_id: UUID) -> None:
        if actor := self._actors.get(chat_id):
            actor.wake()
        elif chat_id not in self._tasks and self.context.accepting:
            actor = self._actors[chat_id] = Actor(self.context, chat_id)
            self._begin(chat_id, partial(self._act, actor), chat_id)

    async def _act(self, actor: Actor) -> None:
        await actor.act()
        if self._draining or self.context.config.capacity:
            self._sweep_now.set()  # it has left a place free, or it waits for one

    def _begin(
        self,
        key: Hashable,
        work: Callable[[], Coroutine[Any, Any, None]],
        chat_id: UUID | None = None,
    ) -> None:
        async def see_through() -> None:
            try:
                with logs.about(chat=chat_id):
                    await logging_faults(work)
            finally:
                del self._tasks[key]
                if isinstance(key, UUID):
                    self._actors.pop(key, None)

        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(see_through())

    async def _reconcile(self, chat_id: UUID) -> None:
        await on_own_thread(partial(self.reconcile, chat_id))

    async def _do(self, job_id: UUID) -> None:
        await on_own_thread(partial(run_job, self.context, job_id))
        self._sweep_now.set()
