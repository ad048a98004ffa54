"""Carrying git's state between a worktree's sandbox and the real repository."""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO
from uuid import uuid4

from sessions_app.actions.provider.leases import worker_mark
from sessions_app.actions.worktrees.sandbox_news import tell_chats
from sessions_app.git.command import FOR_READS, WRITE_SECONDS, GitError
from sessions_app.git.sandboxed.exchange import SandboxGit
from sessions_app.git.sandboxed.layout import Layout, plain_folder_mounts
from sessions_app.git.sandboxed.objects import MOST_BYTES, too_large
from sessions_app.models import Worktree
from sessions_app.processes import toolchains
from sessions_app.processes.launcher import Child, Command, Output
from sessions_app.processes.sandbox import Sandbox
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.folders import SandboxFolder

logger = logging.getLogger(__name__)

LONGEST_REASON = 300  # characters


def git_mounts(context: Context, worktree: Worktree) -> list[Mount]:
    """For a sandbox that is about to start, whose git folder it brings up to date."""
    folder = SandboxFolder.of(context.config, worktree.id)
    if not (git := _git_of(context, worktree)):
        return plain_folder_mounts(Path(worktree.path).resolve(), folder.path / "no-git")
    git.exchange()
    return git.layout.mounts(folder.git)


def exchange(context: Context, worktree: Worktree, *, at_rest: bool = False) -> bool:
    """Whether both sides are in step now. It blocks, and tells the chats of any trouble.

    `at_rest` says that the agent has finished for now, so work on another branch is seen to.
    """
    try:
        has_one = SandboxFolder.of(context.config, worktree.id).git.is_dir()
        if not (git := has_one and _git_of(context, worktree)):
            return True
        in_step = git.exchange(at_rest=at_rest)
        with git.news() as news:
            if news:
                tell_chats(worktree.id, list(map(context.redact, news)))
    except OSError as error:  # the worktree is being removed, or the disk is full
        logger.warning("Nothing was carried to or from a sandbox's git folder: %s", error)
        return False
    return in_step


def _git_of(context: Context, worktree: Worktree) -> SandboxGit | None:
    folder = SandboxFolder.of(context.config, worktree.id)
    if not (layout := Layout.of(Path(worktree.path).resolve())):
        return None
    confined = partial(_confined_git, context, folder, layout)
    return SandboxGit(layout, folder.git, folder.path / "git-records", confined)


@contextmanager
def _confined_git(
    context: Context, folder: SandboxFolder, layout: Layout, arguments: Sequence[str], stdin: str
) -> Iterator[IO[bytes]]:
    """It obeys the agent's settings, so it gets no network and only reads."""
    mark, users = worker_mark(context.worker_id) + uuid4().hex, context.environment
    scratch, home = folder.scratch(mark), Path(users.get("HOME") or Path.home())
    scratch.mkdir(parents=True)
    mounts = [Mount(layout.worktree, layout.worktree), *layout.mounts(folder.git)]
    sandbox = Sandbox(
        worktree=layout.worktree,
        copy=layout.worktree,
        scratch=scratch,
        toolchains=toolchains.folders_for([], users),
        home=home,
        hidden=[context.config.data.path.resolve(), context.config.worktrees_dir.resolve()],
        mounts=[Mount(each.source, each.place) for each in mounts],
    )
    argv = ["git", *(word for each in FOR_READS for word in ("-c", each)), *arguments]
    environment = {"PATH": users.get("PATH", os.defpath), "GIT_ALLOW_PROTOCOL": ""}
    command = Command(argv, layout.worktree, environment, mark, sandbox)
    with closing(Output(str, folder.path)) as printed:
        try:
            _run(command, stdin, printed)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        printed.file.seek(0)
        yield printed.file


def _run(command: Command, stdin: str, printed: Output) -> None:
    with tempfile.TemporaryFile() as given, closing(Output(str)) as errors:
        given.write(os.fsencode(stdin))
        given.seek(0)
        child = Child(command, given, printed.file, errors.file)
        deadline = time.monotonic() + WRITE_SECONDS
        try:
            while child.process.poll() is None and time.monotonic() < deadline:
                if printed.size + errors.size > MOST_BYTES:
                    raise too_large()
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(0.01)
        finally:
            if child.process.poll() is None:
                child.end()
        if child.process.returncode:
            reason = errors.tail().strip()[-LONGEST_REASON:]
            raise GitError("git_failed", f"Git failed in the sandbox: {reason}")
