"""One host, with real runtimes on the real database, and puppets for providers."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import psutil
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection

from orca_web.platform.data_folder import DataFolder
from sessions_app import notifications
from sessions_app.actions.chats import controls
from sessions_app.actions.ledger import Requester
from sessions_app.models import Host, Repository, Worktree
from sessions_app.processes.tmux import Tmux
from sessions_app.runtime.context import Context, Timings
from sessions_app.runtime.worker.loop import Runtime
from tests.runtime.user import OpenChat
from tests.support.providers.puppet import Puppets
from tests.support.servers.postgres import with_database

# Long enough never to pass by itself; a test that wants it over moves the clock.
LONG = 1000
# No Celery worker hears the wakes here, so everything is found by the sweep. A wake only brings
# the next one forward, since sweeping without a pause would cost more than the tests themselves.
TIMINGS = Timings(
    sweep=0.25,
    quiet_rest=0,
    stop_grace=LONG,
    option_patience=LONG,
    snapshot_patience=LONG,
    folders=LONG,
    sandboxes=0.3,
    end_of_input_grace=0.1,
    sigterm_grace=0.1,
    shutdown=60,
)


class WorkerHost:
    def __init__(self, folder: Path, puppets: Puppets) -> None:
        self.folder, self.puppets = folder.resolve(), puppets
        self.config = replace(
            settings.ORCA,
            data=DataFolder(self.folder / "data"),
            worktrees_dir=self.folder / "worktrees",
            agent_paths={"claude": str(puppets.program)},
            user_environment={"HOME": str(self.folder / "home"), "PATH": os.environ["PATH"]},
        )
        self.requester = Requester(User.objects.create(username="ada", is_staff=True))
        host = Host.objects.create(id=self.config.data.host_id(), name="laptop")
        path = self.folder / "project"
        path.mkdir()
        self.repository = Repository.objects.create(host=host, path=path, name="project")
        self.worktree = Worktree.objects.create(repository=self.repository, path=str(path))
        self._runtimes: list[Runtime] = []
        self._processes: list[subprocess.Popen] = []
        send = notifications._WAKES.notify

        def send_and_sweep(wake):
            send(wake)
            for runtime in self._runtimes:
                if runtime.context.timings.sweep < LONG:  # or the test wants no sweep
                    runtime.wake()

        self._listening = patch.object(notifications._WAKES, "notify", send_and_sweep)
        self._listening.start()

    def new_chat(
        self, worktree: Worktree | None = None, agent: str = "claude", **options: str
    ) -> OpenChat:
        chat = controls.create_chat(self.requester, (worktree or self.worktree).id, agent, options)
        return OpenChat(chat["id"], self.requester, self.puppets)

    def start_worker(self, timings: dict | None = None, **config) -> Runtime:
        context = Context(replace(self.config, **config), replace(TIMINGS, **timings or {}))
        runtime = Runtime(context, lambda: threading.Thread(target=runtime.stop).start())
        runtime.start()
        self._runtimes.append(runtime)
        return runtime

    def start_worker_process(self, *arguments: str, script="bare_worker.py") -> "WorkerProcess":
        environment = {
            **self.config.user_environment,
            "DJANGO_SETTINGS_MODULE": "orca_web.settings",
            "ORCA_DATA_DIR": str(self.config.data.path),
            "ORCA_WORKTREES_DIR": str(self.config.worktrees_dir),
            "ORCA_DATABASE_URL": database_url(),
            "ORCA_REDIS_URL": settings.REDIS_URL,
            "ORCA_CLAUDE_PATH": str(self.puppets.program),
        }
        command = [sys.executable, "-P", Path(__file__).with_name(script), *arguments]
        self._processes.append(
            WorkerProcess(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        return self._processes[-1]

    def close(self) -> None:
        self._listening.stop()
        for process in self._processes:
            process.kill()
            process.communicate()
        for runtime in self._runtimes:
            runtime.stop()
        tmux = Tmux(self.config.data.tmux_socket, self.config.user_environment)
        for name in tmux.panes() if tmux.socket.exists() else ():
            tmux.close(name, grace=0)


class WorkerProcess(subprocess.Popen):
    def reapers(self) -> list[psutil.Process]:
        children = psutil.Process(self.pid).children()
        return [child for child in children if "sessions_app.processes.reaper" in child.cmdline()]

    def kill_with_reaper(self) -> None:
        [reaper] = self.reapers()
        psutil.Process(self.pid).suspend()  # or it might replace the reaper
        reaper.kill()
        self.kill()
        self.wait()


def database_url() -> str:
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        return f"sqlite:///{name}"
    return with_database(settings.ORCA.database_url, name)
