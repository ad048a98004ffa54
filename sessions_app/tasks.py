"""The Celery worker. Tasks only wake the runtime, so a provider never occupies a pool slot."""

import os
import signal
import threading
import warnings
from typing import Any
from uuid import UUID

from celery import bootsteps, signals
from celery import current_app as app
from celery.exceptions import SecurityWarning
from django.conf import settings

from orca_web.platform.broker import quieten_outages
from sessions_app.actions.provider.leases import git_mark, worker_mark
from sessions_app.notifications import queue_of
from sessions_app.queries import host_calls  # noqa: F401 - they are tasks too
from sessions_app.runtime.context import Context
from sessions_app.runtime.worker.loop import Runtime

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

    @app.task(name="reconcile")
    def reconcile(chat_id: str) -> None:
        runtime.reconcile(UUID(chat_id))

    os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load the whole web side into this process
    os.environ[git_mark(context.worker_id)] = "1"  # so that git does not outlive us
    warnings.filterwarnings("ignore", category=SecurityWarning)  # about root and pickle
    quieten_outages()
    app.conf["worker_mark"] = worker_mark(context.worker_id)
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
