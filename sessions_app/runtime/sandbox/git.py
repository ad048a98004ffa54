"""Carrying git's state between a worktree's sandbox and the real repository."""

import asyncio
import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO
from uuid import UUID, uuid4

from django.db import connection

from orca_web.platform.english import _
from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.actions.worktrees.sandbox_news import tell_chats
from sessions_app.git.errors import GitError
from sessions_app.git.programs import FOR_READS
from sessions_app.git.sandboxed.layout import Layout, plain_folder_mounts
from sessions_app.git.sandboxed.objects import MOST_BYTES, too_large
from sessions_app.git.sandboxed.sandbox_git import SandboxGit
from sessions_app.models import Worktree
from sessions_app.processes import toolchains
from sessions_app.processes.launcher import Child, Command, Output
from sessions_app.processes.sandbox import Sandbox, discard
from sessions_app.processes.threads import on_own_thread
from sessions_app.providers.files import users_home
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.folders import SandboxFolder

logger = logging.getLogger(__name__)

LONGEST_REASON = 300  # characters
PATIENCE, AFTER_TROUBLE = 120, 15  # seconds


def git_mounts(context: Context, worktree: Worktree) -> list[Mount]:
    """For a sandbox that is about to start, whose git folder it brings up to date."""
    folder = SandboxFolder.of(context.config, worktree.id)
    if not (git := _git_of(context, worktree)):
        return plain_folder_mounts(Path(worktree.path).resolve(), folder.path / "no-git")
    git.exchange(starting=True)
    return git.mounts()


def exchange(context: Context, worktree: Worktree, *, at_rest: bool = False) -> bool:
    """Whether both sides are in step now. It blocks, and tells the chats of any trouble.

    `at_rest` says that the agent has finished for now, so work on another branch is seen to.
    """
    try:
        has_one = SandboxFolder.of(context.config, worktree.id).git.is_dir()
        if not (git := has_one and _git_of(context, worktree)):
            return True
        agreed = git.exchange(at_rest=at_rest)
        with suppress(*DATABASE_OUTAGES), git.news() as news:  # the next one will tell it
            if news:
                tell_chats(worktree.id, list(map(context.redact, news)))
    except OSError as error:  # as when the worktree is being removed
        logger.debug("Nothing was carried to or from a sandbox's git folder: %s", error)
        return False
    return agreed


async def exchange_aside(context: Context, worktree: Worktree, *, at_rest: bool = False) -> bool:
    """For the worker's loop. It never raises, and goes on if it is cancelled."""

    def on_thread() -> bool:
        try:
            with closing(connection):
                return exchange(context, worktree, at_rest=at_rest)
        except Exception:
            logger.exception("A fault while carrying commits to or from a sandbox.")
            return False

    return await on_own_thread(on_thread)


@contextmanager
def in_step(context: Context, worktree: Worktree | None) -> Iterator[None]:
    """Around work on a worktree, which then sees the sandbox's commits, and shows its own there."""
    if worktree := worktree if worktree and worktree.is_confined else None:
        exchange(context, worktree)
    try:
        yield
    finally:
        if worktree:
            exchange(context, worktree)


class GitWatch:
    """For the sandboxes in which anything runs, since a terminal or a service tells of nothing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._under_way: dict[UUID, asyncio.Task[None]] = {}

    def look_at(self, worktree_id: UUID, files: Path) -> None:
        if worktree_id not in self._under_way:
            worktree = Worktree(id=worktree_id, path=str(files))
            self._under_way[worktree_id] = asyncio.create_task(self._look(worktree))

    async def _look(self, worktree: Worktree) -> None:
        if not await exchange_aside(self._context, worktree):
            await asyncio.sleep(AFTER_TROUBLE)
        del self._under_way[worktree.id]


def _git_of(context: Context, worktree: Worktree) -> SandboxGit | None:
    folder = SandboxFolder.of(context.config, worktree.id)
    if not (layout := Layout.of(Path(worktree.path).resolve())):
        return None
    return git_in(context, folder, layout)


def git_in(context: Context, folder: SandboxFolder, layout: Layout) -> SandboxGit:
    confined = partial(_confined_git, context, folder, layout)
    return SandboxGit(layout, folder.git, folder.path / "git-records", confined)


@contextmanager
def _confined_git(
    context: Context, folder: SandboxFolder, layout: Layout, arguments: Sequence[str], stdin: str
) -> Iterator[IO[bytes]]:
    """It obeys the agent's settings, so it gets no network and only reads."""
    mark, users = worker_mark(context.worker_id) + uuid4().hex, context.environment
    scratch, home = folder.git_scratches / mark, users_home(users)
    scratch.mkdir(parents=True)
    mounts = [Mount(layout.worktree, layout.worktree), *layout.mounts(folder.git)]
    sandbox = Sandbox(
        worktree=layout.worktree,
        copy=layout.worktree,
        scratch=scratch,
        toolchains=toolchains.folders_for([], users, [layout.worktree]),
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
            discard(scratch)
        printed.file.seek(0)
        yield printed.file


def _run(command: Command, stdin: str, printed: Output) -> None:
    with tempfile.TemporaryFile() as given, closing(Output(str)) as errors:
        given.write(os.fsencode(stdin))
        given.seek(0)
        child = Child(command, given, printed.file, errors.file)
        deadline = time.monotonic() + PATIENCE
        try:
            while child.process.poll() is None and time.monotonic() < deadline:
                if printed.size + errors.size > MOST_BYTES:
                    raise too_large()
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(0.01)
        finally:
            if child.process.poll() is None:
                child.end()
        if time.monotonic() >= deadline:
            words = _("Git in the sandbox took over %(n)d seconds.") % {"n": PATIENCE}
            raise GitError("git_timed_out", words)
        if child.process.returncode:
            reason = errors.tail().strip()[-LONGEST_REASON:]
            raise GitError(
                "git_failed", _("Git failed in the sandbox: %(cause)s") % {"cause": reason}
            )
