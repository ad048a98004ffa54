"""The Celery worker. Tasks only ring the runtime, so a provider never occupies a pool slot."""

import os
import signal
import threading
import warnings
from contextlib import closing
from dataclasses import asdict
from typing import Any
from uuid import UUID

from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import connection

from orca_web.broker import quieten_outages
from orca_web.celery import app
from sessions_app.actions.leases import worker_mark
from sessions_app.bells import queue_of
from sessions_app.models import agent_named
from sessions_app.providers.terminal import terminal_start
from sessions_app.runtime import measuring
from sessions_app.runtime.agent_checks import standing_soon
from sessions_app.runtime.context import Context
from sessions_app.runtime.runtime import Runtime
from sessions_app.tasks import host_question

POOL_THREADS = 8


def run_worker() -> int:
    context = Context(settings.ORCA)
    runtime = Runtime(context, when_drained=lambda: os.kill(os.getpid(), signal.SIGTERM))

    class RuntimeStep(bootsteps.StartStopStep):
        def start(self, parent: Any) -> None:
            runtime.start()

        def close(self, parent: Any) -> None:
            # Not in `stop`, which waits until the consumer has given up on a broker that is down.
            runtime.stop()

    @signals.worker_shutting_down.connect(weak=False)
    def stop_at_once(**_: object) -> None:
        # Celery itself may be waiting on a frozen Redis. This is a signal handler, so no waiting.
        threading.Thread(target=runtime.stop).start()

    @app.task(name="wake")
    def wake(*ids: str) -> None:
        runtime.wake(*map(UUID, ids))

    @app.task(name="attend")
    def attend(chat_id: str) -> None:
        runtime.attend(UUID(chat_id))

    @app.task(name="measure")
    def measure(worktree_id: str) -> None:
        measuring.measure(UUID(worktree_id), context.stopping)

    @host_question
    def check_agent(name: str) -> object:
        """Takes only the name, so that no secret passes through Redis."""
        with closing(connection):
            agent = agent_named(name)
        return asdict(standing_soon(agent, context.config, worker_mark(context.worker_id)))

    @host_question
    def start_in_terminal(name: str) -> object:
        with closing(connection):
            agent = agent_named(name)
        return terminal_start(agent, context.config.agent_paths, context.environment)

    os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load the whole web side into this process
    os.environ[worker_mark(context.worker_id) + "git"] = "1"  # so that git does not outlive us
    warnings.filterwarnings("ignore", category=SecurityWarning)  # about root and pickle
    quieten_outages()
    app.steps["worker"].add(RuntimeStep)
    worker = app.Worker(
        hostname=f"{context.worker_id}@{context.config.host_name}",
        queues=[queue_of(context.host_id), queue_of(context.worker_id)],
        pool_cls="threads",
        concurrency=POOL_THREADS,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
