"""The host job that runs one check on a disposable copy of its review's snapshot."""

import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from orca_web.platform.database import give_back_connection
from orca_web.platform.environment import without_ours
from orca_web.platform.outages import skipped_in_an_outage
from review_app.checks import toolchains
from review_app.checks.allowance import Allowance
from review_app.checks.lending import discard, lend
from review_app.evidence.events import redacted
from review_app.evidence.files import snapshots_of
from review_app.models import Check
from review_app.rules.states import CheckMove, CheckState
from review_app.rules.verification import PROBES
from sessions_app.actions.transaction import call_supervisor, changing
from sessions_app.git.trees import some_of
from sessions_app.models.choices import move_rows
from sessions_app.processes import launcher
from sessions_app.processes.sandbox import Sandbox
from sessions_app.processes.scripts import strict
from sessions_app.runtime.jobs.work import Work

LOOK_EVERY, SHOW_EVERY = 0.1, 0.5  # seconds
TAIL = 1500  # characters of each stream
# Through a shell, so that a missing program or folder is the check's own failure, and not ours.
ENTER = ("/bin/sh", "-c", 'cd -- "$0" && exec "$@"')


def run(work: Work) -> None:
    this = Check.objects.filter(id=work["check"])
    if not (check := _begin(this, work.context.worker_id)):
        return
    with ExitStack() as cleanup:
        ending, result = _Run(work, check, cleanup).result()
    while True:  # an outage must not have it run again
        with skipped_in_an_outage():
            with changing(check.review.chat_id) as chat:
                move_rows(this, ending, **result, ended_at=timezone.now())
                call_supervisor(chat)
            return
        work.pause(1)


def _begin(this: QuerySet[Check], worker_id: UUID) -> Check | None:
    check = this.select_related("review__task", "review__chat__worktree__repository__host").get()
    repository, owner = check.review.chat.worktree.repository, check.review.owner
    check.sandboxed = not (repository.host.sandbox_trouble and repository.unsandboxed_checks)
    with changing(check.review.chat_id) as chat:
        begun = {"sandboxed": check.sandboxed, "started_at": timezone.now()}
        if not move_rows(this, CheckMove.BEGIN, **begun):
            return None
        # If this worker dies, that pauses the review, and so cancels the check.
        owner.worker_id = worker_id
        owner.save(update_fields=["worker"])
        call_supervisor(chat)
    return check


class _Run:
    def __init__(self, work: Work, check: Check, cleanup: ExitStack) -> None:
        self._check, self._cleanup, self._mark = check, cleanup, work.mark
        self._limit = check.review.settings.check_output_bytes
        checkouts = settings.ORCA.data.checkouts(work.context.worker_id)
        checkouts.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(dir=checkouts)).resolve()
        cleanup.callback(discard, self._folder)
        self._stdout, self._stderr = (
            cleanup.enter_context(closing(launcher.Output(redacted, self._folder)))
            for _ in range(2)
        )
        self._ending, self._excess = CheckMove.FINISH, ""
        self._shown, self._show_at = 0, 0.0

    def result(self) -> tuple[CheckMove, dict[str, object]]:
        check, copy, pinned = self._check, self._folder / "copy", self._check.review.snapshot
        copy.mkdir()
        snapshots = snapshots_of(check.review.chat.worktree)
        altered = self._cleanup.enter_context(snapshots.checked_out(pinned["tree"], copy))
        if check.probes:
            discard(copy / PROBES)  # the snapshot may have a link of that name
            (copy / PROBES).mkdir()
        for name, content in check.probes.items():
            (copy / PROBES / name).write_text(content, encoding="utf-8")
        command = self._command(copy)
        allowance = Allowance(check.review.settings, self._folder)
        should_stop = partial(
            self._should_stop, allowance, time.monotonic() + check.timeout_ms / 1000
        )
        exit_code = launcher.run(command, self._stdout, self._stderr, should_stop, every=LOOK_EVERY)
        if self._size > self._limit:
            self._ending = CheckMove.OVERFLOW
        changed = altered() if self._ending is CheckMove.FINISH else []
        return CheckMove.ALTER if changed else self._ending, {
            "remark": self._excess or some_of(changed),
            "exit_code": exit_code,
            "stdout": self._stdout.read(self._limit),
            "stderr": self._stderr.read(self._limit),
            "tail": self._tail(),
        }

    def _command(self, copy: Path) -> launcher.Command:
        check, users = self._check, without_ours(settings.ORCA.user_environment)
        worktree = Path(check.review.chat.worktree.path).resolve()
        hidden, sandbox = settings.ORCA.data.path.resolve(), None
        lent = lend(worktree, copy, check.review.snapshot["unheld"], hidden)
        if check.sandboxed:
            home = Path(users.get("HOME") or "/home/check")
            small = [worktree / each.parent.relative_to(copy) for each in copy.rglob("pyvenv.cfg")]
            shown = toolchains.folders_for([*small, *(worktree / name for name in lent)], users)
            sandbox = Sandbox(worktree, copy, self._folder, lent, shown, home, hidden)
            environment = toolchains.environment_for(worktree, home, users)
        else:
            for name in lent:
                (copy / name).symlink_to(worktree / name)
            home = Path(users.get("HOME") or self._folder)  # where its toolchains find themselves
            environment = toolchains.environment_for(copy, home, users)
            environment["TMPDIR"] = tempfile.mkdtemp(dir=self._folder)
        argv = strict(check.argv[-1]) if check.of_repository else check.argv
        return launcher.Command(
            [*ENTER, f"./{check.cwd}", *argv], copy, environment, self._mark, sandbox
        )

    def _should_stop(self, allowance: Allowance, deadline: float, pid: int) -> bool:
        self._excess = allowance.excess(pid)
        if self._excess or self._size > self._limit:
            self._ending = CheckMove.OVERFLOW
        elif time.monotonic() >= deadline:
            self._ending = CheckMove.TIME_OUT
        else:
            with skipped_in_an_outage():
                self._keep_in_touch()
            give_back_connection()
        return self._ending is not CheckMove.FINISH

    def _keep_in_touch(self) -> None:
        running = Check.objects.filter(id=self._check.id, state=CheckState.RUNNING)
        if not running.exists():
            self._ending = CheckMove.CANCEL
        elif self._size > self._shown and time.monotonic() >= self._show_at:
            self._shown, self._show_at = self._size, time.monotonic() + SHOW_EVERY
            with changing(self._check.review.chat_id) as chat:
                running.update(tail=self._tail())
                call_supervisor(chat)

    @property
    def _size(self) -> int:
        return self._stdout.size + self._stderr.size

    def _tail(self) -> str:
        ends = (stream.tail()[-TAIL:].rstrip() for stream in (self._stdout, self._stderr))
        return "\n".join(filter(None, ends))
