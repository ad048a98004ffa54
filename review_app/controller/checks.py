"""Asking for checks. Each is a host job, and those of one review take turns."""

from django.utils import timezone

from review_app.models import Check, Review
from review_app.rules.states import CheckMove
from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import call_supervisor, changing
from sessions_app.models import HostJob
from sessions_app.models.choices import move_rows

CHECK = job_kinds.register(
    "check",
    "review_app.checks.running.run",
    resumable=True,
    kept=False,
    on_failure=f"{__name__}.job_failed",
)


def add_check(
    review: Review,
    argv: list[str],
    cwd: str,
    timeout_ms: int | None,
    *,
    of_repository: bool = False,
) -> Check:
    longest = review.settings.check_deadline_ms
    check = review.checks.create(
        number=review.checks.count() + 1,
        of_repository=of_repository,
        argv=argv,
        cwd=cwd,
        timeout_ms=min(timeout_ms or longest, longest),
        probes={} if of_repository else review.probes,
    )
    host_id = review.chat.worktree.repository.host_id
    add_job(host_id=host_id, kind=CHECK, key=f"review {review.id}", arguments={"check": check.id})
    return check


def job_failed(job: HostJob, cause: str) -> None:
    this = Check.objects.filter(id=job.arguments["check"])
    with changing(this.get().review.chat_id) as chat:
        move_rows(this, CheckMove.BREAK, remark=cause, ended_at=timezone.now())
        call_supervisor(chat)
