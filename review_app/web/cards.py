"""A job's card, and the dock that shows the task by the composer."""

import json
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from review_app import answers, wording
from review_app.controller.changes import UNDER_WAY, latest_task
from review_app.controller.commands import allowed
from review_app.models import Job, Task
from review_app.rules.commands import Command
from review_app.rules.states import JUDGING, Cause, JobState, Kind, Phase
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
    shown = {each["seq"] for outcome in job.outcomes.all() for each in outcome.evidence}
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
    if current and task.failed_job:
        context["retry"] = button(task, Command.RETRY_REVIEW)
    if job.state in JUDGING and job.reviewer:
        context["since"] = timezone.now() - timedelta(seconds=seconds)
        context["live"] = _live(job, job.reviewer)
    return context


def dock(chat: Chat) -> dict[str, Any]:
    task = latest_task(chat)
    if task is None:
        return {}
    job, host = task.open_job, chat.worktree.repository.host_id
    proposed = job is not None and job.kind == Kind.PLAN
    nodes = job.scope["nodes"] if job and proposed else task.nodes
    # A task that is over stays in view only until the chat moves on.
    moved_on = task.finished and not task.repair and _has_moved_on(chat, task)
    workers = Worker.objects.serving().filter(host=host)
    workers = workers.filter(id=task.worker_id) if task.worker_id else workers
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
        "unattended": task.phase in UNDER_WAY and not workers.exists(),
    }


def button(task: Task, command: Command) -> dict[str, Any]:
    body = {"command": command, "revision": task.revision, "task": str(task.id)}
    return {
        "chat_id": task.chat_id,
        "command": command,
        "label": wording.button(command),
        "body": json.dumps(body),
        "primary": command
        in (Command.APPROVE, Command.REPAIR, Command.RESUME, Command.RETRY_REVIEW),
    }


def _has_moved_on(chat: Chat, task: Task) -> bool:
    ended_at = task.events.latest("revision").at
    return task.phase == Phase.CLEARED or chat.turns.filter(started_at__gt=ended_at).exists()


def _live(job: Job, reviewer: Chat) -> dict[str, Any]:
    calls = list(reviewer.items.filter(state=Item.State.OPEN, kind=Item.Kind.TOOL).order_by("seq"))
    latest = reviewer.items.order_by("-revision").values_list("updated_at", flat=True).first()
    doing = _("Generating") if reviewer.turn_id else _("Starting")
    return {
        "doing": _("Reading") if any(c.text.startswith("read_") for c in calls) else doing,
        "calls": calls,
        "last_event_at": latest,
        "deadline_at": job.due_at,
    }


def _next_step(task: Task, job: Job) -> str:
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
