"""A job's card, and the dock that shows the task by the composer."""

import json
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from orca_web.queries import Compiled
from review_app import answers, wording
from review_app.controller.changes import latest_tasks
from review_app.controller.commands import allowed
from review_app.models import Job, Task
from review_app.rules.commands import Command
from review_app.rules.states import (
    JUDGING,
    UNDER_WAY,
    UNFINISHED,
    Cause,
    JobState,
    Kind,
    Phase,
    Verdict,
)
from review_app.web.graph import lay_out
from sessions_app.models import Chat, Item, Worker, agent_named

IN_THE_DOCK = (
    *(Command.APPROVE, Command.REPAIR, Command.RETRY_REVIEW),
    *(Command.RESUME, Command.SKIP_REVIEW, Command.PAUSE),
)


def card(item: Item) -> dict[str, Any]:
    found = Job.objects.select_related("task", "reviewer").prefetch_related("attempts", "outcomes")
    job = found.get(card=item)
    task, attempts = job.task, list(job.attempts.all())
    current, seconds = task.job_id == job.id, answers.seconds_run(job)
    shown = {each.get("seq") for outcome in job.outcomes.all() for each in outcome.evidence}
    context = {
        "job": job,
        "other_evidence": [each for each in job.evidence if each["seq"] not in shown],
        "item": item,
        "chat_id": item.chat_id,
        "activity": f"{len(attempts)}-{'active' if job.is_open else 'settled'}",
        "seconds": seconds,
        "retries": sum(attempt.cause in (Cause.RETRY, Cause.MANUAL) for attempt in attempts),
        "faults": [(fault, wording.fault(fault.kind)) for fault in job.faults.all()],
        "reviewer": " · ".join([agent_named(job.agent).label, *job.options.values()]),
        "usage": answers.usage_of(job),
        "next_step": _next_step(task, job) if current else "",
    }
    context["checks"] = list(job.checks.all()) if job.snapshot else []
    if task.ad_hoc:
        context["buttons"] = _own_buttons(task, job) if current else []
    elif current and task.failed_job:
        context["buttons"] = [button(task, Command.RETRY_REVIEW)]
    if job.state in JUDGING and job.reviewer:
        context["since"] = timezone.now() - timedelta(seconds=seconds)
        context["live"] = _live(job, job.reviewer)
    return context


@Compiled
def _any_task(chat_id: UUID) -> QuerySet[Task]:
    return Task.objects.filter(chat=chat_id).only("id")[:1]


def dock(chat: Chat) -> dict[str, Any]:
    if not _any_task(chat.id):  # a far cheaper query, and most chats have none
        return {}
    tasks, host = latest_tasks(chat), chat.worktree.repository.host_id
    workers = Worker.objects.serving().filter(host=host)
    unattended = any(
        not (workers.filter(id=each.attendant) if each.attendant else workers).exists()
        for each in tasks
        if each.phase in UNDER_WAY
    )
    task = next((each for each in tasks if not each.ad_hoc), None)
    if task is None:
        return {"unattended": unattended}
    job = task.open_job
    proposed = job is not None and job.kind == Kind.PLAN
    nodes = job.scope["nodes"] if job and proposed else task.nodes
    # A task that is over stays in view only until the chat moves on.
    moved_on = task.finished and not task.repair and _has_moved_on(chat, task)
    commands = [command for command in allowed(task) if command in IN_THE_DOCK]
    if task.phase not in UNDER_WAY and Command.PAUSE in commands:
        commands.remove(Command.PAUSE)
    applied = task.jobs.filter(state=JobState.APPLIED)
    return {
        "task": task,
        "shown": not moved_on,
        "graph": lay_out(nodes) if nodes else None,
        "unapproved": proposed or not task.approved,
        "reworked": [
            node for node in nodes if node["rework_reasons"] and node["state"] != "passed"
        ],
        "repaired": [
            n["title"] for n in nodes if n["id"] in task.repair.get("affected_node_ids", ())
        ],
        "previous": None if job or task.failed_job else applied.order_by("created_at").last(),
        "buttons": [button(task, command) for command in commands],
        "unattended": unattended,
        "lacking": wording.lacking(task)
        if task.phase == Phase.AWAITING_APPROVAL and task.lacking
        else "",
    }


def button(task: Task, command: Command) -> dict[str, Any]:
    body = {"command": command, "revision": task.revision, "task": str(task.id)}
    return {
        "url": reverse("api:control_task", args=[task.chat_id]),
        "command": command,
        "label": wording.button(command),
        "body": json.dumps(body),
        "primary": command
        in (Command.APPROVE, Command.REPAIR, Command.RESUME, Command.RETRY_REVIEW),
    }


def _own_buttons(task: Task, job: Job) -> list[dict[str, Any]]:
    """A /review has no dock."""
    url = reverse("api:control_review", args=[job.id])
    buttons = [
        button(task, command)
        | {"url": url, "body": json.dumps({"command": command})}
        | ({"label": _("Cancel review")} if command == Command.CLEAR else {})
        for command in allowed(task)
    ]
    has_news = job.verdict != Verdict.PASS or job.outcomes.exclude(status="satisfied").exists()
    if task.finished and job.finding and has_news and not job.details.get("sent"):
        url, label = reverse("api:send_findings", args=[job.id]), _("Send findings to the agent")
        buttons.append(
            {"url": url, "command": "send", "label": label, "body": "{}", "primary": True}
        )
    return buttons


def _has_moved_on(chat: Chat, task: Task) -> bool:
    ended_at = task.events.latest("revision").at
    return task.phase == Phase.CLEARED or chat.turns.filter(started_at__gt=ended_at).exists()


def _live(job: Job, reviewer: Chat) -> dict[str, Any]:
    calls = list(reviewer.items.filter(state=Item.State.OPEN, kind=Item.Kind.TOOL).order_by("seq"))
    latest = reviewer.items.order_by("-revision").values_list("updated_at", flat=True).first()
    doing = _("Generating") if reviewer.turn_id else _("Starting")
    if job.checks.filter(state__in=UNFINISHED).exists():
        doing = _("Checking")
    elif any(call.text.startswith(("read_", "inspect_")) for call in calls):
        doing = _("Reading")
    return {
        "doing": doing,
        "calls": calls,
        "last_event_at": latest,
        "deadline_at": job.due_at,
    }


def _next_step(task: Task, job: Job) -> str:
    if task.ad_hoc:
        if job.details.get("sent"):
            return _("The findings were sent to the agent.")
        return wording.pause(task.pause_reason) if task.pause_reason and not task.failed_job else ""
    if task.phase == Phase.PAUSED and not task.failed_job:
        return f"{wording.pause(task.pause_reason)} {_('Resume the task to go on.')}"
    if job.state != JobState.APPLIED and not job.skipped:
        return ""
    if task.phase == Phase.AWAITING_APPROVAL:
        return _("The plan waits for your approval.")
    if task.phase == Phase.COMPLETE:
        return _("The task is complete.")
    if task.phase in UNDER_WAY and not task.settings.automatic_continuation:
        return _("Resume the task to go on.")
    return _("The agent is continuing.") if task.phase in UNDER_WAY else ""
