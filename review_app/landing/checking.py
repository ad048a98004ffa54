"""Running the check on merged files, with dependencies that match them.

The files are checked out afresh, and the repository's setup command installs what they need. With
no such command, they borrow from a worktree that declares the same dependencies.
"""

import uuid
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from time import monotonic

from django.db import transaction

from orca_web.platform.english import _
from orca_web.platform.outages import skipped_in_an_outage
from review_app.checks import running
from review_app.checks.jobs import carry_out
from review_app.checks.running import Outcome
from review_app.controller import landings
from review_app.controller.checks import in_bash
from review_app.evidence.events import digest
from review_app.evidence.files import snapshots_of
from review_app.landing.trains import Car, Train
from review_app.models import Check, settings_of
from review_app.rules.dependencies import INSTALLED, declares_dependencies
from review_app.rules.landings import LandingMove
from review_app.rules.states import CheckMove, CheckState, Purpose
from sessions_app.git.command import git_line
from sessions_app.git.shipping import merging
from sessions_app.git.snapshots import pruning
from sessions_app.git.trees import some_of
from sessions_app.git.worktrees.temporary import temporary_checkout, unversioned
from sessions_app.models import Worktree
from sessions_app.processes import launcher
from sessions_app.processes.sandbox import discard
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.jobs.setup import setup_command
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.main_checkout import PLACE


class Abandoned(Exception):
    """An entry was taken out, so the others must be merged again without it."""


class DependenciesDiffer(Exception):
    pass


class Checker:
    def __init__(self, work: Work, train: Train) -> None:
        self._work, self._train, self._repository = work, train, train.repository
        self.command = train.repository.check_command
        self.results: dict[str, Check] = {}  # by the commit, or by the tree if one was given

    def run(self, cars: list[Car], commit: str, tree: str = "") -> Check:
        """On behalf of those cars, and on the commit's own tree unless another is given."""
        repository = self._repository
        if not repository.can_run_checks:
            raise Refusal("consent_needed", repository.host.sandbox_trouble)
        judged = tree or commit
        tree = git_line(repository.path, "rev-parse", f"{judged}^{{tree}}")
        lender = None if repository.setup_command else self._lender(cars, tree)
        check = self._add_check(cars, tree)
        carry_out(self._work, check, run=partial(self._run, cars, commit, tree, lender))
        self._work.pause(0)  # a check that a shutdown cut short has judged nothing
        check = Check.objects.get(id=check.id)
        if not (check.succeeded or check.failed):
            raise Abandoned
        self.results[judged] = check
        return check

    def fails_without(self, car: Car) -> bool:
        try:
            return self.run([car], car.onto).failed
        except DependenciesDiffer:
            return False

    @transaction.atomic
    def _add_check(self, cars: list[Car], tree: str) -> Check:
        repository, first = self._repository, cars[0].landing.worktree_id
        worktree = Worktree.objects.select_for_update(no_key=True).get(id=first)  # for its number
        check = worktree.checks.create(
            number=worktree.checks.filter(purpose=Purpose.LANDING).count() + 1,
            purpose=Purpose.LANDING,
            argv=in_bash(self.command),
            files={"tree": tree},
            files_identity=f"merged {tree} {digest(repository.setup_command)}",
            timeout_ms=settings_of(repository.id).check_deadline_ms,
        )
        for car in self._train.cars:
            if car not in cars:
                landings.move(car.landing, LandingMove.WAIT)
            elif not landings.move(car.landing, LandingMove.CHECK, last_check=check, reason=""):
                raise Abandoned
        return check

    def _lender(self, cars: list[Car], tree: str) -> Worktree:
        """The first that has installed what the tree declares, if any has installed anything."""
        own = [car.landing.worktree for car in reversed(cars)]
        main = self._repository.worktrees.filter(path=self._repository.path)
        # Sandboxed work must not see the main checkout's files, nor other work run a sandbox's.
        alike = (each for each in main if each.is_confined == own[0].is_confined)
        present = [each for each in (*own, *alike) if not each.is_gone]
        if not present:
            raise Refusal("worktree_missing", _("Its worktree is gone."))
        differing: set[str] = set()
        for worktree in present:
            if any(Path(worktree.path, folder).is_dir() for folder in INSTALLED):
                changed = merging.changed_paths(worktree.path, "HEAD", tree)
                if not (declared := set(filter(declares_dependencies, changed))):
                    return worktree
                differing |= declared if worktree in own else set()
        if not differing:  # they have done without
            return present[0]
        words = _(
            "The merged %(files)s differs from what its worktree has installed, and the "
            "repository has no setup command."
        )
        raise DependenciesDiffer(words % {"files": some_of(differing)})

    def _run(
        self,
        cars: list[Car],
        commit: str,
        tree: str,
        lender: Worktree | None,
        work: Work,
        check: Check,
    ) -> Outcome:
        # The same each time, so that a later round clears away any snapshot of a killed one.
        name = uuid.uuid5(self._repository.id, self._train.base)
        folder = work.context.config.worktrees_dir.resolve() / ".landing" / name.hex[:12]
        landing = Worktree.objects.filter(id__in=[each.landing.worktree_id for each in cars])
        confined = [each for each in landing.order_by("created_at") if each.is_confined]
        merged = Worktree(
            id=name, repository=self._repository, path=str(folder), sandboxed=bool(confined)
        )
        with ExitStack() as cleanup:
            cleanup.enter_context(temporary_checkout(self._repository.path, folder, commit, tree))
            _empty(sandbox := SandboxFolder.of(work.context.config, name))
            cleanup.callback(_empty, sandbox)
            snapshots = snapshots_of(merged)
            cleanup.callback(pruning.forget, snapshots.store, snapshots.owner)
            taken = snapshots.take()  # before the setup, which may rewrite a lock file
            if lender:
                lent = snapshots_of(lender).take()
                unheld = [*lent.nested, *lent.left_out]
            elif failure := _set_up(work, check, merged, confined):
                return failure
            else:
                unheld = [*taken.left_out, *unversioned(folder)]
            since = cars[0].landing.created_at if lender else None
            origin = running.Origin(snapshots, taken.tree, lender or merged, unheld, since)
            return running.run(work, check, origin)


def _empty(sandbox: SandboxFolder) -> None:
    """Or one branch could plant packages in its caches, for the next one's check."""
    for folder in filter(Path.is_dir, sandbox.path.glob("*")):
        discard(folder)


def _set_up(work: Work, check: Check, merged: Worktree, confined: list[Worktree]) -> Outcome | None:
    """How the check ends, if this does not succeed."""
    this = Check.objects.filter(id=check.id, state=CheckState.RUNNING)
    deadline = monotonic() + check.timeout_ms / 1000

    def should_stop(_pid: int) -> bool:
        work.pause(0)
        with skipped_in_an_outage():
            return not this.update(tail=output.tail()[-running.TAIL :]) or monotonic() > deadline
        return False

    # A confined command copies `.env` from a worktree whose sandbox could read it anyway.
    present = [Path(each.path).resolve() for each in confined if not each.is_gone]
    lent = [Mount(each, PLACE) for each in present if each.is_dir()][:1]
    command = setup_command(work, merged, merged.repository.setup_command, lent)
    with closing(launcher.Output(work.context.redact)) as output:
        status = launcher.run(command, output, output, should_stop, every=running.SHOW_EVERY)
        printed = output.tail()
    if status == 0:
        return None
    result = {"exit_code": status, "stdout": printed, "tail": printed[-running.TAIL :]}
    ending = CheckMove.FINISH if status else CheckMove.TIME_OUT
    remark = _("The setup command did not succeed.")
    if confined:
        remark += " " + _("It ran in a sandbox, with a worktree in place of $ORCA_MAIN_CHECKOUT.")
    return ending, {**result, "remark": remark}
