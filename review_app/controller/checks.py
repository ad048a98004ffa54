"""Asking for checks. Each is a host job. A review's take turns, and so do a worktree's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from review_app.evidence.files import Files, identity_of
from review_app.models import Check, Review, settings_of
from review_app.rules.scope import Pinned
from review_app.rules.states import CheckMove, Purpose
from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import announce, call_supervisor, changing
from sessions_app.models import HostJob, Repository, Worktree
from sessions_app.models.choices import move_rows

ON_A_COPY = {"resumable": True, "on_a_copy": True, "on_failure": f"{__name__}.job_failed"}
CHECK = job_kinds.register("check", "review_app.checks.jobs.for_review", kept=False, **ON_A_COPY)
USERS_CHECK = job_kinds.register(
    "users_check",
    "review_app.checks.jobs.for_user",
    _("Check %(name)s"),
    doing=_("checking…"),
    stoppable=True,
    **ON_A_COPY,
)


def add_check(
    review: Review,
    argv: list[str],
    purpose: Purpose = Purpose.REVIEWER,
    *,
    tree: str = "",
    cwd: str = ".",
    timeout_ms: int | None = None,
) -> Check:
    """On the review's snapshot, unless another tree is given."""
    worktree, longest = review.chat.worktree, review.settings.check_deadline_ms
    files = review.snapshot | ({"tree": tree} if tree else {})
    check = review.checks.create(
        worktree=worktree,
        number=review.checks.count() + 1,
        purpose=purpose,
        argv=argv,
        cwd=cwd,
        files=files,
        files_identity=identity_of(files),
        timeout_ms=min(timeout_ms or longest, longest),
        probes=review.probes if purpose == Purpose.REVIEWER else {},
    )
    host_id = worktree.repository.host_id
    add_job(host_id=host_id, kind=CHECK, key=f"review {review.id}", arguments={"check": check.id})
    return check


def add_users_check(
    worktree: Worktree, *, again: bool = False, files: Pinned | None = None
) -> tuple[Check, HostJob]:
    """The repository's check, on those files or else on the worktree's when it begins."""
    repository = worktree.repository
    Worktree.objects.select_for_update(no_key=True).get(id=worktree.id)  # for its number
    check = worktree.checks.create(
        number=worktree.checks.filter(review=None, purpose=Purpose.CHECK).count() + 1,
        purpose=Purpose.CHECK,
        argv=in_bash(repository.check_command),
        timeout_ms=settings_of(repository.id).check_deadline_ms,
        files=files or {},
        files_identity=identity_of(files) if files else "",
    )
    job = add_job(
        host_id=repository.host_id,
        worktree=worktree,
        kind=USERS_CHECK,
        key=f"checks of {worktree.id}",
        arguments={"check": check.id, "again": again},
    )
    announce(worktree.id)
    return check, job


def add_trial_check(worktree: Worktree, files: Pinned, key: str) -> Check:
    """The repository's check, on files that are not the worktree's own."""
    repository = worktree.repository
    check = worktree.checks.create(
        number=worktree.checks.filter(purpose=Purpose.TRIAL).count() + 1,
        purpose=Purpose.TRIAL,
        argv=in_bash(repository.check_command),
        timeout_ms=settings_of(repository.id).check_deadline_ms,
        files=files,
        files_identity=identity_of(files),
    )
    add_job(host_id=repository.host_id, kind=CHECK, key=key, arguments={"check": check.id})
    return check


def in_bash(command: str) -> list[str]:
    return ["bash", "-c", command]


@contextmanager
def changing_check(check: Check) -> Iterator[None]:
    """A review's card shows its checks. A user's own is drawn by a dialog that asks again."""
    if check.review:
        with changing(check.review.chat_id) as chat:
            yield
            call_supervisor(chat)
    else:
        with transaction.atomic():
            yield


def job_failed(job: HostJob, cause: str) -> None:
    check = Check.objects.get(id=job.arguments["check"])
    purposes = [check.purpose, Purpose.BASE] if check.purpose == Purpose.CHECK else [check.purpose]
    same_number = check.worktree.checks.filter(review=check.review, number=check.number)
    with_its_base = same_number.filter(purpose__in=purposes)
    how = CheckMove.CANCEL if job.cancelled or not job.tries else CheckMove.BREAK
    with changing_check(check):
        move_rows(with_its_base, how, remark=cause, ended_at=timezone.now())


def why_not_run(repository: Repository, files: Files) -> str:
    """Empty if the repository's check can be run on them."""
    trouble = "" if repository.can_run_checks else repository.host.sandbox_trouble
    trouble = trouble or files.why_not_copied(settings_of(repository.id))
    return trouble and _("The check could not be run.") + f" {trouble}"
