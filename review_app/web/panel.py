"""The Task panel: requirements, what became of each, and every review."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from review_app.controller.changes import latest_task
from review_app.controller.commands import allowed
from review_app.models import Job, Outcome, Task
from review_app.rules.commands import Command
from review_app.rules.states import JobState, Kind
from review_app.web.cards import button
from sessions_app.models import Chat

WORSE = ("satisfied", "unverified", "failed")


@require_safe
@never_cache
def panel(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    chat = get_object_or_404(Chat, id=chat_id)
    context: dict[str, Any] = {"chat": chat}
    if task := latest_task(chat):
        advance = Command.AUTO_APPROVE_OFF if task.auto_approve else Command.AUTO_APPROVE_ON
        offered = [Command.CLEAR] if task.approved else [advance, Command.CLEAR]
        context |= _described(task) | {
            "buttons": [button(task, command) for command in offered if command in allowed(task)],
            "past": chat.tasks.filter(ad_hoc=False).exclude(id=task.id).order_by("-number"),
        }
    return render(request, "reviews/panel.html", context)


@require_safe
def past_task(request: HttpRequest, chat_id: UUID, number: int) -> HttpResponse:
    task = get_object_or_404(Task, chat=chat_id, number=number)
    return render(request, "reviews/task.html", _described(task))


def _described(task: Task) -> dict[str, Any]:
    jobs = list(task.jobs.select_related("card").prefetch_related("outcomes").order_by("card__seq"))
    standing = [
        outcome for job in jobs if _still_stands(job, task) for outcome in job.outcomes.all()
    ]
    # The latest job's word on each criterion, and of its several outcomes the worst.
    place = {job.id: number for number, job in enumerate(jobs)}
    ranked = sorted(standing, key=lambda each: (place[each.job_id], WORSE.index(each.status)))
    latest: dict[str | None, Outcome] = {outcome.criterion_id: outcome for outcome in ranked}
    checked = [job for job in jobs if job.snapshot][-1:]
    now = task.settings.review_verification == "independent"
    last = standing[-1].job_id if standing else None
    return {
        "task": task,
        "chat_id": task.chat_id,
        "requirements": [(criterion, latest.get(criterion["id"])) for criterion in task.criteria],
        "left_out": [o for o in standing if o.criterion_id is None and o.job_id == last],
        "jobs": jobs,
        "checks": [check for job in checked for check in job.checks.all()],
        "independent": any(job.independent for job in jobs) if task.finished else now,
    }


def _still_stands(job: Job, task: Task) -> bool:
    """Whether it judged the work as it now is, and not a plan or an attempt since redone."""
    if job.state != JobState.APPLIED or job.scope["plan_version"] != task.plan_version:
        return False
    judged = {node["id"]: node["attempt"] for node in job.scope["nodes"]}
    same = {node["id"]: node["attempt"] == judged.get(node["id"]) for node in task.nodes}
    if job.kind == Kind.NODE:
        return bool(same[job.scope["node_id"]])
    return job.kind == Kind.FINAL and all(same.values())
