"""`orca-web serve`: Redis, the web process and a worker, started, watched and stopped together."""

import os
import signal
import sys
import time
from argparse import Namespace
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from orca_web.cli import checks
from orca_web.cli.address import listen, local_authority, publish_address, sign_in_link
from orca_web.cli.browser import opened_in_browser
from orca_web.cli.claim import GRACE_SECONDS, claim
from orca_web.cli.client import Client, is_healthy
from orca_web.cli.errors import CommandFailed
from orca_web.cli.monitor import ProcessMonitor, stop
from orca_web.cli.parts import Part, RedisPart, WebPart, WorkerPart
from orca_web.cli.redis_server import find_redis, is_listening
from orca_web.platform.config import Config
from sessions_app.git.errors import GitError
from sessions_app.git.repositories import inspect
from sessions_app.processes.reaper import Reaper

HEALTHY_WITHIN_SECONDS = 120
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(config: Config, arguments: Namespace) -> NoReturn:
    _exit_on_stop_signals()
    checks.check_git()
    repository = _checked_repository(arguments.path) if arguments.path else None
    checks.check_database_driver(config)
    if config.redis_url:
        checks.check_running_redis(config)
    redis_program = None if config.redis_url else find_redis()
    checks.check_data_folder(config)

    with ExitStack() as running:
        mark = running.enter_context(claim(config.data))
        listener = running.enter_context(listen(config.bind_host, arguments.port))
        running.callback(_clear_sandboxes, config)  # once the reaper has ended them
        reaper = running.enter_context(closing(Reaper(mark, GRACE_SECONDS)))
        environment = {**os.environ, "ORCA_DATA_DIR": str(config.data.path), mark: "1"}

        worker, web = WorkerPart(environment, config.data), WebPart(environment, listener)
        parts: list[Part] = [worker, web]
        if redis_program:
            parts.insert(0, RedisPart(environment, config.data, redis_program))
        for part in parts:
            part.start()
            running.callback(stop, part)  # undone last to first: web, worker, Redis
        monitor = ProcessMonitor(parts, reaper)

        token = worker.wait_until_prepared()
        if redis_program:
            monitor.wait_until(lambda: is_listening(config.data.redis_socket))
        for part in parts:
            part.release()
        authority = local_authority(listener)
        _wait_until_healthy(monitor, worker, authority)
        running.enter_context(publish_address(config.data, f"http://{authority}"))
        if repository:
            Client(replace(config, url="")).post("/repos", path=str(repository))

        link = sign_in_link(config, listener, token)
        print(
            f"Orca is running. Ctrl-C stops it. Sign in with this link:\n\n  {link}\n", flush=True
        )
        if not arguments.no_browser:
            running.enter_context(opened_in_browser(link, config))
        monitor.keep_running()


def _clear_sandboxes(config: Config) -> None:
    if config.sandboxes_dir.exists():
        from sessions_app.runtime.sandbox.leftovers import remove_all_stand_ins

        remove_all_stand_ins(config)


def _exit_on_stop_signals() -> None:
    def leave(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # a second one must not cut the stopping short
        sys.exit(0)

    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, leave)


def _checked_repository(typed_path: str) -> Path:
    path = Path(os.path.expanduser(typed_path)).absolute()  # noqa: PTH111 - Path's can raise
    try:
        inspect(str(path))
    except GitError as error:
        raise CommandFailed(error.message) from None
    return path


def _wait_until_healthy(monitor: ProcessMonitor, worker: WorkerPart, authority: str) -> None:
    deadline = time.monotonic() + HEALTHY_WITHIN_SECONDS

    def healthy() -> bool:
        if time.monotonic() > deadline:
            raise CommandFailed(
                f"Orca was not healthy after {HEALTHY_WITHIN_SECONDS} s. "
                "Run `orca-web doctor` to see what it lacks."
            )
        # Asking before the worker's first beat would only take CPU time from its start.
        return worker.heartbeat.exists() and is_healthy(authority)

    monitor.wait_until(healthy)
