"""Running one check to its end, on a thread of its own."""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import IO
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.utils import timezone

from orca_web.outages import insisting, skipped_in_an_outage
from orca_web.waiting import pause
from review_app.checks import sandbox, toolchains
from review_app.checks.allowance import Allowance
from review_app.checks.lending import discard, lend
from review_app.evidence.events import redacted
from review_app.evidence.files import snapshots_of
from review_app.models import Check
from review_app.rules.states import CheckState
from review_app.rules.verification import PROBES
from sessions_app.actions.changes import call_supervisor, changing
from sessions_app.actions.leases import worker_mark
from sessions_app.git.command import GitError
from sessions_app.git.trees import some_of
from sessions_app.providers.environment import without_ours
from sessions_app.rules.text import storable
from sessions_app.runtime.process_tree import Root, end_tree
from sessions_app.runtime.scripts import strict

logger = logging.getLogger(__name__)

LOOK_EVERY, SHOW_EVERY = 0.1, 0.5  # seconds
TAIL, TAIL_READ = 1500, 20_000
# Through a shell, so that a missing program or folder is the check's own failure, and not ours.
ENTER = ("/bin/sh", "-c", 'cd -- "$0" && exec "$@"')


def start(begun: Check, worker_id: UUID) -> None:
    """Runs nothing if the transaction that began it was undone."""
    threading.Thread(target=_run, args=[begun, worker_id], name="check", daemon=True).start()


def _run(begun: Check, worker_id: UUID) -> None:
    """Waits out the database, since giving up would leave the job waiting for ever."""
    ours = Check.objects.filter(id=begun.id, state=CheckState.RUNNING, started_at=begun.started_at)
    with closing(connection):
        check = insisting(ours.select_related("job__task__chat__worktree__repository").first)
        if check is None:
            return
        try:
            with ExitStack() as cleanup:
                result = _Run(check, worker_id, cleanup).result()
        except Exception as error:
            if not isinstance(error, GitError | OSError):
                logger.exception("Check %s met a fault in Orca.", check.id)
            result = {"state": CheckState.BROKEN, "remark": storable(redacted(str(error)))}
        insisting(partial(_store, check, **result, ended_at=timezone.now()))


def _store(check: Check, **fields: object) -> None:
    with changing(check.job.task.chat_id) as chat:
        Check.objects.filter(id=check.id, state=CheckState.RUNNING).update(**fields)
        call_supervisor(chat)


class _Run:
    def __init__(self, check: Check, worker_id: UUID, cleanup: ExitStack) -> None:
        self._check, self._cleanup = check, cleanup
        self._worktree = check.job.task.chat.worktree
        self._mark = f"{worker_mark(worker_id)}check{check.id}_"
        self._limit = check.job.settings.check_output_bytes
        checkouts = settings.ORCA.data.checkouts(worker_id)
        checkouts.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(dir=checkouts)).resolve()
        cleanup.callback(discard, self._folder)
        self._streams = [self._scratch_file(), self._scratch_file()]
        self._excess = ""

    def result(self) -> dict[str, object]:
        check, copy, pinned = self._check, self._folder / "copy", self._check.job.snapshot
        worktree, hidden = Path(self._worktree.path).resolve(), settings.ORCA.data.path.resolve()
        copy.mkdir()
        snapshots = snapshots_of(self._worktree)
        altered = self._cleanup.enter_context(snapshots.checked_out(pinned["tree"], copy))
        if check.probes:
            discard(copy / PROBES)  # the snapshot may have a link of that name
            (copy / PROBES).mkdir()
        for name, content in check.probes.items():
            (copy / PROBES / name).write_text(content, encoding="utf-8")
        lent = lend(worktree, copy, pinned["unheld"], hidden)
        run = self._in_sandbox if check.sandboxed else self._in_the_open
        state, exit_code = run(worktree, copy, lent)
        changed = altered() if state == CheckState.DONE else []
        stdout, stderr = (self._text(stream, 0, self._limit) for stream in self._streams)
        return {
            "state": CheckState.ALTERED if changed else state,
            "remark": self._excess or some_of(changed),
            "exit_code": exit_code,
            "stdout": stdout,
            "stderr": stderr,
            "tail": self._tail(),
        }

    def _in_sandbox(self, worktree: Path, copy: Path, lent: list[str]) -> tuple[str, int | None]:
        users = without_ours(settings.ORCA.user_environment)
        home, hidden = Path(users.get("HOME") or "/home/check"), settings.ORCA.data.path.resolve()
        small = [worktree / each.parent.relative_to(copy) for each in copy.rglob("pyvenv.cfg")]
        environments = [*small, *(worktree / name for name in lent)]
        shown = toolchains.folders_for(environments, users)
        environment = toolchains.environment_for(worktree, home, users)
        # Layers need bubblewrap 0.11, and a kernel and a file system that allow them.
        for layered in (True, False):
            status = self._scratch_file()
            places = (worktree, copy, self._folder, lent, shown, home, hidden)
            words = sandbox.arguments(*places, layered=layered)
            words += ["--chdir", str(worktree), "--json-status-fd", str(status.fileno())]
            bubblewrap = shutil.which("bwrap") or "bwrap"
            ending = self._execute([bubblewrap, *words], copy, environment, [status.fileno()])
            if ending[0] != CheckState.DONE or '"exit-code"' in self._text(status, 0, TAIL_READ):
                return ending
            complaint = self._tail()
            self._streams = [self._scratch_file(), self._scratch_file()]
        raise OSError(complaint)

    def _in_the_open(self, worktree: Path, copy: Path, lent: list[str]) -> tuple[str, int | None]:
        for name in lent:
            (copy / name).symlink_to(worktree / name)
        users = without_ours(settings.ORCA.user_environment)
        home = Path(users.get("HOME") or self._folder)  # where its toolchains look for themselves
        temporary = {"TMPDIR": tempfile.mkdtemp(dir=self._folder)}
        return self._execute([], copy, toolchains.environment_for(copy, home, users) | temporary)

    def _execute(
        self, wrapper: list[str], copy: Path, environment: dict[str, str], kept: Sequence[int] = ()
    ) -> tuple[str, int | None]:
        check = self._check
        argv = strict(check.argv[-1]) if check.of_repository else check.argv
        allowance = Allowance(check.job.settings, self._folder)
        process = subprocess.Popen(
            [*wrapper, *ENTER, f"./{check.cwd}", *argv],
            cwd=copy,
            env=environment | {self._mark: "1"},
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            pass_fds=kept,
            start_new_session=True,
        )
        root = Root.of(process.pid)
        try:
            return self._watch(process, allowance), process.poll()
        finally:
            end_tree(self._mark, [root])
            process.wait()

    def _watch(self, process: "subprocess.Popen[bytes]", allowance: Allowance) -> CheckState:
        deadline = time.monotonic() + self._check.timeout_ms / 1000
        shown, show_at = 0, 0.0
        wanted = Check.objects.filter(id=self._check.id, state=CheckState.RUNNING)
        while True:
            ended, now = process.poll() is not None, time.monotonic()
            size = sum(os.fstat(stream.fileno()).st_size for stream in self._streams)
            if size > self._limit:
                return CheckState.OVERFLOWED
            if ended:
                return CheckState.DONE
            if now >= deadline:
                return CheckState.TIMED_OUT
            if excess := allowance.excess(process.pid):
                self._excess = excess
                return CheckState.OVERFLOWED
            with skipped_in_an_outage():
                if not wanted.exists():
                    return CheckState.CANCELLED
                if size > shown and now >= show_at:
                    shown, show_at = size, now + SHOW_EVERY
                    _store(self._check, tail=self._tail())
            pause(LOOK_EVERY)

    def _tail(self) -> str:
        ends = []
        for stream in self._streams:
            # Far more is redacted than is kept, or the cut could leave half a secret.
            start = max(os.fstat(stream.fileno()).st_size - TAIL_READ, 0)
            ends.append(self._text(stream, start, TAIL_READ)[-TAIL:].rstrip())
        return "\n".join(filter(None, ends))

    def _text(self, stream: IO[bytes], start: int, size: int) -> str:
        return storable(redacted(os.pread(stream.fileno(), size, start).decode(errors="replace")))

    def _scratch_file(self) -> IO[bytes]:
        return self._cleanup.enter_context(tempfile.TemporaryFile(dir=self._folder))
