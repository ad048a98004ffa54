"""A shell that stays in a worktree's real sandbox, as an agent does, with no worker beside it."""

import os
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
from django.db import connection

from sessions_app.models import Worktree
from sessions_app.processes.launcher import Child, Command
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.confining import confine
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.git import exchange
from tests.runtime.worker_host import WorkerHost
from tests.support.providers.puppet import Puppets
from tests.support.repositories import ISOLATED, git, make_repository

END = "-- ended with "


class Inside:
    def __init__(self, host, path):
        self.path, self._context = Path(path), Context(host.config)
        self.worktree = Worktree.objects.create(
            repository=host.repository, path=str(path), sandboxed=True
        )
        self.chat = host.new_chat(self.worktree)
        self.folder = SandboxFolder.of(host.config, self.worktree.id)
        self._child, self._told_before = None, len(self.chat.texts("status"))

    def start(self):
        if self._child:
            self._child.end()
            self._child.process.communicate()
        command = Command(["sh"], self.path, {"GIT_EDITOR": "true"}, f"TEST_{uuid4().hex}")
        command = confine(self._context, self.worktree, command)
        self._child = Child(command, subprocess.PIPE, subprocess.PIPE, subprocess.STDOUT)
        return self

    def tries(self, script):
        """Its status, and what it printed."""
        shell, printed = self._child.process, ""
        shell.stdin.write(f'(set -e; {script}\n) </dev/null; echo "{END}$?"\n'.encode())
        shell.stdin.flush()
        while END not in printed:
            line = shell.stdout.readline()
            assert line, printed
            printed += os.fsdecode(line)
        output, _, status = printed.partition(END)
        return int(status), output.rstrip()

    def __call__(self, script):
        status, output = self.tries(script)
        assert status == 0, output
        return output

    def commit(self, name, text="new"):
        adding = f"echo {text} > {name}; git add {name}; git commit -qm 'Write {name}'"
        return self(f"{adding}; git rev-parse HEAD").split()[-1]

    def exchange(self, **how):
        return exchange(self._context, self.worktree, **how)

    @property
    def told(self):
        return self.chat.texts("status")[self._told_before :]

    def close(self):
        if self._child:
            self._child.end()
            self._child.process.communicate()
        if self.folder.path.exists() and (holder := self.folder.loopback.pid()):
            psutil.Process(holder).kill()
        self._context.mirrors.close()
        self._context.networks.close()
        self._context.db.from_thread(lambda: connection.close())


@pytest.fixture
def sandbox_of(db, tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        host = WorkerHost(tmp_path, stack.enter_context(closing(Puppets())))
        yield lambda path: stack.enter_context(closing(Inside(host, path))).start()


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "shop", {"a": "a\n", "b": "b\n"})


@pytest.fixture
def work(repository):
    git(repository, "worktree", "add", "-b", "work", "../work")
    return repository.parent / "work"


def assert_in_step(inside):
    assert inside.exchange()
    for view in ("rev-parse HEAD", "status --short --branch", "ls-files --stage"):
        assert inside(f"git {view} 2>/dev/null").strip() == git(inside.path, *view.split())
