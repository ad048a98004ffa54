"""The host jobs that run a check, or find that the same command has passed on the same files."""

from collections.abc import Callable

from django.utils import timezone

from orca_web.platform.outages import skipped_in_an_outage
from review_app.checks import running
from review_app.controller.checks import changing_check
from review_app.controller.outdating import look_at_files
from review_app.evidence.comparison import Comparison
from review_app.evidence.files import identity_of
from review_app.models import Check
from review_app.rules.scope import Pinned
from review_app.rules.states import CheckMove, CheckState, Purpose
from sessions_app import job_kinds
from sessions_app.actions.transaction import announce
from sessions_app.git.errors import stopped
from sessions_app.models.choices import move_rows
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work

RESULT = ("exit_code", "stdout", "stderr", "tail")
# What these were lent, such as a build, was made from other code than theirs.
UNRELIABLE = (Purpose.BASE, Purpose.NEW_TESTS, Purpose.TRIAL)


def for_review(work: Work) -> None:
    carry_out(work, _load(work["check"]))


def for_user(work: Work) -> None:
    worktree, check = work.worktree, _load(work["check"])
    while worktree.jobs.open().filter(kind__in=job_kinds.holding("worktree")).exists():
        if work.is_cancelled():
            raise stopped()
        work.pause(0.2)  # its dependencies are still being installed
    if not check.files:
        now = look_at_files(worktree, "turn")
        if (trouble := now.trouble or now.why_not_copied(check.settings)) or not now.pinned:
            raise Refusal("no_snapshot", trouble)
        check.files, check.files_identity = now.pinned, now.identity
        check.save(update_fields=["files", "files_identity"])
    carry_out(work, check, again=work["again"])
    if _load(check.id).failed:
        announce(worktree.id)
        carry_out(work, check.on_base or _add_base_run(check))
    if work.is_cancelled():
        raise stopped()


def _add_base_run(check: Check) -> Check:
    files: Pinned = check.files | {"tree": Comparison(check.worktree, check.files).base_tree}
    return check.worktree.checks.create(
        number=check.number,
        purpose=Purpose.BASE,
        argv=check.argv,
        files=files,
        files_identity=identity_of(files),
        timeout_ms=check.timeout_ms,
    )


def _load(check_id: int) -> Check:
    found = Check.objects.select_related("review__task", "worktree__repository__host")
    return found.get(id=check_id)


def carry_out(
    work: Work,
    check: Check,
    *,
    again: bool = False,
    run: Callable[[Work, Check], running.Outcome] = running.run,
) -> None:
    this, repository = Check.objects.filter(id=check.id), check.worktree.repository
    excused = repository.unsandboxed_checks and not check.worktree.is_confined
    check.sandboxed = not (repository.host.sandbox_trouble and excused)
    if not _begin(check, work):
        return
    if earlier := None if again else _reusable(check):
        ending, result = (
            CheckMove.FINISH,
            {n: getattr(earlier, n) for n in RESULT} | {"reused": True},
        )
    else:
        ending, result = run(work, check)
    while True:  # an outage must not have it run again
        with skipped_in_an_outage():
            with changing_check(check):
                move_rows(this, ending, **result, ended_at=timezone.now())
            return
        work.pause(1)


def _begin(check: Check, work: Work) -> bool:
    begun = {"sandboxed": check.sandboxed, "started_at": timezone.now()}
    with changing_check(check):
        if not move_rows(Check.objects.filter(id=check.id), CheckMove.BEGIN, **begun):
            return False
        if check.review:  # if this worker dies, that pauses the review, and so cancels the check
            owner = check.review.owner
            owner.worker_id = work.context.worker_id
            owner.save(update_fields=["worker"])
    return True


def _reusable(check: Check) -> Check | None:
    """A failure is run again later on, since its mend may lie outside the tree, as in a package."""
    if check.purpose == Purpose.REVIEWER:
        return None
    same = Check.objects.filter(
        worktree__repository=check.worktree.repository_id,
        files_identity=check.files_identity,
        argv=check.argv,
        sandboxed=check.sandboxed,
    ).exclude(purpose__in=[Purpose.REVIEWER, *(() if check.purpose in UNRELIABLE else UNRELIABLE)])
    ended = (each for each in same.order_by("-id") if each.succeeded or each.failed)
    latest = next(ended, None)
    if latest is None or latest.state != CheckState.DONE:
        return None
    together = latest.review_id == check.review_id and (
        check.review or (latest.worktree_id, latest.number) == (check.worktree_id, check.number)
    )
    return latest if latest.succeeded or together else None
