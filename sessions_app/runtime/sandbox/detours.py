"""Keeping a job's git from running anything outside that a sandboxed agent may have written.

Git itself runs outside, where it can sign and push. Its hooks and filters are stand-ins, which
call back here to have the real ones run in the sandbox. A hook with no stand-in does not run.
"""

import os
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from django.db import connection

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from sessions_app.actions.worktrees.inheriting import has_sandboxed_code
from sessions_app.git.errors import GitError
from sessions_app.git.programs import STAND_INS
from sessions_app.git.untrusted import Detour, detoured, is_untrusted
from sessions_app.models import Repository, Worktree
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox import hooks

FILTER = "filter"
LONGEST_CALL = 100_000  # bytes


@contextmanager
def guarding_git(
    context: Context, worktree_id: object, repository_id: object = None
) -> Iterator[None]:
    """For work on that worktree, or else on the repository's main checkout."""
    with ExitStack() as cleanup:
        guard = _Guard(context, worktree_id, repository_id, cleanup)
        with detoured(guard.detour):
            yield


class _Guard:
    """It costs a job nothing until its first git that writes."""

    def __init__(
        self, context: Context, worktree_id: object, repository_id: object, cleanup: ExitStack
    ) -> None:
        self._context, self._cleanup = context, cleanup
        self._worktree_id, self._repository_id = worktree_id, repository_id

    def detour(self) -> Detour | None:
        if not (worktree := self._worktree):
            return None
        # A sandbox may have started there since the job did.
        marked = any(map(is_untrusted, (worktree.path, worktree.repository.path)))
        return self._opened if marked or self._is_sandboxed else None

    @cached_property
    def _worktree(self) -> Worktree | None:
        worktrees, found = Worktree.objects.select_related("repository"), None
        if self._worktree_id:
            found = worktrees.get(id=str(self._worktree_id))
        elif self._repository_id:
            repository = Repository.objects.filter(id=str(self._repository_id)).first()
            if repository:
                # A bare one has no checkout, and so no sandbox.
                none = Worktree(repository=repository, state=Worktree.State.REMOVED)
                none.path = repository.path
                found = worktrees.filter(repository=repository, path=none.path).first() or none
        give_back_connection()
        return found

    @cached_property
    def _is_sandboxed(self) -> bool:
        assert self._worktree
        found = self._worktree.is_confined or has_sandboxed_code(self._worktree.repository)
        give_back_connection()
        return found

    @cached_property
    def _opened(self) -> Detour:
        cleanup = self._cleanup
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="orca-hooks-")))
        if not os.access(program := STAND_INS / "program", os.X_OK):  # git would skip every hook
            raise GitError("git_not_started", _("%(path)s must be executable.") % {"path": program})
        for name in (*hooks.HOOKS, FILTER):
            (folder / name).symlink_to(program)
        (nowhere := folder / "nowhere").mkdir()
        (folder / "python").symlink_to(Path(sys.executable).resolve())
        (folder / "caller.py").symlink_to(Path(__file__).with_name("detour_caller.py"))
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        listener.bind(str(folder / "socket"))
        listener.listen()
        thread = threading.Thread(target=self._serve, args=[listener], name="hooks", daemon=True)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        return Detour(folder, folder / FILTER, nowhere)

    def _serve(self, listener: socket.socket) -> None:
        """A filter may stay for as long as its git does, so each call has a thread."""
        threads: list[threading.Thread] = []
        with suppress(OSError):
            while True:
                caller = listener.accept()[0]
                thread = threading.Thread(target=self._answer, args=[caller], daemon=True)
                thread.start()
                threads = [thread, *filter(threading.Thread.is_alive, threads)]
        for thread in threads:
            thread.join()

    def _answer(self, caller: socket.socket) -> None:
        with caller, closing(connection), ExitStack() as files, suppress(ConnectionError):
            wish, streams, *_ = socket.recv_fds(caller, LONGEST_CALL, 3)
            for each in streams:
                files.callback(os.close, each)
            if not (wish and self._worktree):
                return
            folder, index, name, *arguments = os.fsdecode(wish).split("\0")
            call = hooks.Call(Path(folder), index, name, arguments, streams, caller)
            run = hooks.run_filter if name == FILTER else hooks.run_hook
            try:
                with detoured(self.detour):
                    status = run(self._context, self._worktree, call)
            except (GitError, OSError) as error:
                words = f"Orca could not run this {name} in the sandbox. {error}\n"
                os.write(streams[2], os.fsencode(words))
                status = 1
            caller.send(str(status).encode())
