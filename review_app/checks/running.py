"""Running one check on a disposable copy of its snapshot."""

import os
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from django.conf import settings

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from orca_web.platform.environment import without_ours
from orca_web.platform.outages import skipped_in_an_outage
from review_app.checks.allowance import Allowance
from review_app.checks.environment import environment_for, packages_in
from review_app.checks.history import add_history, borrowed_objects
from review_app.checks.lending import lend, take_back_tests
from review_app.checks.wary_lending import Loan
from review_app.controller.checks import changing_check
from review_app.evidence.events import redacted
from review_app.evidence.files import entries, snapshots_of
from review_app.models import Check, Task
from review_app.rules.states import FINISHED, CheckMove, CheckState, Purpose
from review_app.rules.verification import PROBES
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.trees import some_of
from sessions_app.models import Worktree
from sessions_app.processes import launcher, toolchains
from sessions_app.processes.ports import reaching
from sessions_app.processes.sandbox import Sandbox, discard
from sessions_app.processes.scripts import strict
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.neighbours import private_paths

LOOK_EVERY, SHOW_EVERY = 0.1, 0.5  # seconds
TAIL = 1500  # characters of each stream
# Through a shell, so that a missing program or folder is the check's own failure, and not ours.
ENTER = ("/bin/sh", "-c", 'cd -- "$0" && exec "$@"')
OBJECTS = Path("/run/git-objects")  # where a sandbox shows the repository's history


Outcome = tuple[CheckMove, dict[str, object]]  # how it ended, and the fields of its result


@dataclass(frozen=True)
class Origin:
    """Where a check's copy comes from."""

    snapshots: Snapshots
    tree: str
    lender: Worktree  # whose ignored files it borrows, and whose place it takes
    unheld: list[str]  # more to borrow
    agent_began: datetime | None  # an ignored test that is newer than this is left out


def run(work: Work, check: Check, origin: Origin | None = None) -> Outcome:
    with ExitStack() as cleanup:
        return _Run(work, check, origin or _own_worktree(check), cleanup).result()


def _own_worktree(check: Check) -> Origin:
    worktree, files = check.worktree, check.files
    tasks = Task.objects.filter(chat__worktree=worktree).exclude(phase__in=FINISHED)
    began = tasks.order_by("created_at").values_list("created_at", flat=True).first()
    return Origin(snapshots_of(worktree), files["tree"], worktree, files["unheld"], began)


class _Run:
    def __init__(self, work: Work, check: Check, origin: Origin, cleanup: ExitStack) -> None:
        self._work, self._check, self._origin, self._cleanup = work, check, origin, cleanup
        self._limit = check.settings.check_output_bytes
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

    def result(self) -> Outcome:
        check, copy = self._check, self._folder / "copy"
        snapshots, tree = self._origin.snapshots, self._origin.tree
        copy.mkdir()
        altered = self._cleanup.enter_context(snapshots.checked_out(tree, copy))
        if check.probes:
            discard(copy / PROBES)  # the snapshot may have a link of that name
            (copy / PROBES).mkdir()
        for name, content in check.probes.items():
            (copy / PROBES / name).write_text(content, encoding="utf-8")
        objects = OBJECTS if check.sandboxed else snapshots.store.common / "objects"
        add_history(snapshots.store, copy, tree, objects)
        ports = check.worktree.repository.check_ports
        is_wary = check.worktree.is_confined or self._origin.lender.is_confined
        command = (self._wary_command if is_wary else self._command)(copy, snapshots.store)
        command = self._cleanup.enter_context(reaching(ports, command))
        allowance = Allowance(check.settings, self._folder)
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

    def _command(self, copy: Path, store: Store) -> launcher.Command:
        check, users = self._check, without_ours(settings.ORCA.user_environment)
        worktree = Path(self._origin.lender.path).resolve()
        hidden, sandbox = settings.ORCA.data.path.resolve(), None
        lent = lend(worktree, copy, self._origin.unheld, hidden)
        self._leave_out_tests(worktree, copy, store)
        if check.sandboxed:
            home = Path(users.get("HOME") or "/home/check")
            small = [worktree / each.parent.relative_to(copy) for each in copy.rglob("pyvenv.cfg")]
            shown = toolchains.folders_for([*small, *(worktree / name for name in lent)], users)
            shown.update(borrowed_objects(store))
            more = (lent, self._granted(home), [Mount(store.common / "objects", OBJECTS)])
            sandbox = Sandbox(worktree, copy, self._folder, shown, home, [hidden], *more)
            environment = environment_for(worktree, home, users)
        else:
            for name in lent:
                (copy / name).symlink_to(worktree / name)
            home = Path(users.get("HOME") or self._folder)  # where its toolchains find themselves
            environment = environment_for(copy, home, users)
            environment["TMPDIR"] = tempfile.mkdtemp(dir=self._folder)
        return launcher.Command(_entering(check), copy, environment, self._work.mark, sandbox)

    def _wary_command(self, copy: Path, store: Store) -> launcher.Command:
        """What it prints goes to a sandboxed agent, so nothing that it left may widen the view."""
        check, context, lender = self._check, self._work.context, self._origin.lender
        if trouble := check.worktree.repository.host.sandbox_trouble:
            words = _("Sandboxed work is never checked outside a sandbox, and %(why)s")
            raise Refusal("no_sandbox", words % {"why": trouble})
        users, worktree = without_ours(settings.ORCA.user_environment), Path(lender.path).resolve()
        home = Path(users.get("HOME") or "/home/check")
        private, loan = private_paths(context, worktree, home), Loan(worktree, copy, self._cleanup)
        loan.lend(self._origin.unheld, private)
        self._leave_out_tests(worktree, copy, store)
        shown = toolchains.folders_for([], users, [worktree, *private])
        mounts = [Mount(store.common / "objects", OBJECTS)]
        mounts += (Mount(each, each) for each in borrowed_objects(store))
        environment = environment_for(worktree, home, users)
        if (cache := SandboxFolder.of(context.config, lender.id).cache).is_dir():
            mounts.append(Mount(cache, cache))
            environment |= packages_in(cache)
        sandbox = Sandbox(worktree, copy, self._folder, shown, home, private, mounts=mounts)
        sandbox = replace(sandbox, opened=loan.opened, granted=self._granted(home))
        descriptors = list(loan.opened.values())
        how = (environment, self._work.mark, sandbox, descriptors)
        return launcher.Command(_entering(check), copy, *how)

    def _leave_out_tests(self, worktree: Path, copy: Path, store: Store) -> None:
        if not (since := self._origin.agent_began):
            return
        own = entries(store, self._origin.tree)
        if taken := take_back_tests(worktree, copy, own, since.timestamp()):
            words = _("Left out, as git ignores them and an agent may have written them: %(paths)s")
            self._say(words % {"paths": some_of(taken)})

    def _say(self, words: str) -> None:
        os.write(self._stderr.file.fileno(), f"Orca: {words}\n".encode())

    def _granted(self, home: Path) -> list[Path]:
        typed = self._check.worktree.repository.check_folders
        folders = [home / each[2:] if each.startswith("~/") else Path(each) for each in typed]
        for missing in (each for each in folders if not each.exists()):
            self._say(_("%(folder)s is granted to checks, but is not there.") % {"folder": missing})
        return [Path(os.path.normpath(each)) for each in folders]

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
        if not running.exists() or (not self._check.review and self._work.is_cancelled()):
            self._ending = CheckMove.CANCEL
        elif self._size > self._shown and time.monotonic() >= self._show_at:
            self._shown, self._show_at = self._size, time.monotonic() + SHOW_EVERY
            with changing_check(self._check):
                running.update(tail=self._tail())

    @property
    def _size(self) -> int:
        return self._stdout.size + self._stderr.size

    def _tail(self) -> str:
        ends = (stream.tail()[-TAIL:].rstrip() for stream in (self._stdout, self._stderr))
        return "\n".join(filter(None, ends))


def _entering(check: Check) -> list[str]:
    return [*ENTER, f"./{check.cwd}", *_argv(check)]


def _argv(check: Check) -> list[str]:
    if check.purpose != Purpose.REVIEWER:
        return strict(check.command)
    match check.argv:
        case [shell, "-c" | "-lc", *rest] if Path(shell).name in ("sh", "bash"):
            return ["bash", "-o", "pipefail", "-c", *rest]  # or `| tail` would hide a failure
    return list(check.argv)
