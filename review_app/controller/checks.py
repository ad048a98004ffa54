"""Asking for checks, and handing them to a worker one at a time."""

from django.utils import timezone

from review_app.models import Check, Job
from review_app.rules.states import CheckState


def add_check(
    job: Job, argv: list[str], cwd: str, timeout_ms: int | None, *, of_repository: bool = False
) -> Check:
    longest = job.settings.check_deadline_ms
    return job.checks.create(
        number=job.checks.count() + 1,
        of_repository=of_repository,
        argv=argv,
        cwd=cwd,
        timeout_ms=min(timeout_ms or longest, longest),
        probes={} if of_repository else job.probes,
    )


def add_repository_check(job: Job) -> Check:
    return add_check(job, ["bash", "-c", job.check_command], ".", None, of_repository=True)


def begin_next(job: Job) -> list[Check]:
    """The check that the caller is to run once this has been committed, if there is one."""
    check = job.checks.filter(state=CheckState.QUEUED).first()
    if check is None or job.checks.filter(state=CheckState.RUNNING).exists():
        return []
    repository = job.task.chat.worktree.repository
    check.sandboxed = not (repository.host.sandbox_trouble and repository.unsandboxed_checks)
    check.state, check.started_at = CheckState.RUNNING, timezone.now()
    check.save(update_fields=["sandboxed", "state", "started_at"])
    return [check]
