"""A review's card, and the dock that shows the task by the composer."""

import json
from datetime import timedelta
from typing import Any

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from review_app import serializers, wording
from review_app.controller import change_review
from review_app.controller.commands import allowed
from review_app.controller.transaction import latest_task
from review_app.models import Review, Task
from review_app.models.tasks import Supervised
from review_app.rules.commands import Command
from review_app.rules.states import (
    JUDGING,
    UNDER_WAY,
    UNFINISHED,
    Cause,
    Pause,
    Phase,
    ReviewKind,
    ReviewState,
    Verdict,
)
from review_app.web.graph import lay_out
from sessions_app.models import Chat, Item, Worker, agent_named

ABOUT_TESTS = (Command.APPROVE_TESTS, Command.REJECT_TESTS)
GOING_ON = (
    *(Command.APPROVE, Command.APPROVE_TESTS, Command.REPAIR),
    *(Command.RESUME, Command.RETRY_REVIEW),
)
IN_THE_DOCK = (
    *(Command.APPROVE, Command.REPAIR, Command.RETRY_REVIEW),
    *(Command.RESUME, Command.WAIVE_CHECK, Command.SKIP_REVIEW, Command.PAUSE, Command.RESTORE),
)


def card(item: Item, link_root: str = "") -> dict[str, Any]:
    found = Review.objects.select_related("task", "reviewer", "chat__worktree").prefetch_related(
        "attempts", "outcomes", "checks"
    )
    review = found.get(card=item)
    attempts, seconds = list(review.attempts.all()), serializers.seconds_run(review)
    shown = {each.get("seq") for outcome in review.outcomes.all() for each in outcome.evidence}
    context = {
        "review": review,
        "other_evidence": [each for each in review.evidence if each["seq"] not in shown],
        "item": item,
        "link_root": link_root,
        "chat_id": item.chat_id,
        "activity": f"{len(attempts)}-{'active' if review.is_open else 'settled'}",
        "seconds": seconds,
        "retries": sum(attempt.cause in (Cause.RETRY, Cause.MANUAL) for attempt in attempts),
        "faults": [(fault, wording.fault(fault.kind)) for fault in review.faults.all()],
        "reviewer": " · ".join([agent_named(review.agent).label, *review.options.values()]),
        "usage": serializers.usage_of(review),
    }
    context |= {"checks": list(review.checks.all()), "remarks": wording.remarks(review)}
    if review.state == ReviewState.FAILED and (last := review.faults.last()):
        context["failure"] = wording.fault(last.kind)
    if not (task := review.task):
        context |= {"buttons": _own_buttons(review), "next_step": _own_next_step(review)}
    elif task.review_id == review.id:
        context["next_step"] = _next_step(task, review)
        context["buttons"] = [button(task, Command.RETRY_REVIEW)] if task.failed_review else []
    if review.state in JUDGING and review.reviewer:
        context["since"] = timezone.now() - timedelta(seconds=seconds)
        context["live"] = _live(review, review.reviewer)
    return context


def dock(chat: Chat) -> dict[str, Any]:
    task, host = latest_task(chat), chat.worktree.repository.host_id
    under_way: list[Supervised] = list(chat.reviews.under_way_alone())
    under_way += [task] if task and task.phase in UNDER_WAY else []
    workers = Worker.objects.serving().filter(host=host)
    no_worker = any(
        not (workers.filter(id=each.assigned_worker) if each.assigned_worker else workers).exists()
        for each in under_way
    )
    if task is None:
        return {"no_worker": no_worker}
    review = task.open_review
    proposed = review is not None and review.kind == ReviewKind.PLAN
    nodes = review.scope["nodes"] if review and proposed else task.nodes
    # A task that is over stays in view only until the chat moves on.
    moved_on = task.finished and not task.repair and _has_moved_on(chat, task)
    commands = [command for command in allowed(task) if command in IN_THE_DOCK]
    if task.phase not in UNDER_WAY and Command.PAUSE in commands:
        commands.remove(Command.PAUSE)
    applied = task.reviews.filter(state=ReviewState.APPLIED)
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
        "previous": None if review or task.failed_review else applied.order_by("created_at").last(),
        "buttons": [button(task, command) for command in commands],
        "no_worker": no_worker,
        "changes_tests": (
            review.scope.get("changes_tests") if review and proposed else task.changes_tests
        ),
        "offers_a_check": task.phase == Phase.AWAITING_APPROVAL and _lacks_a_check(chat),
        "lacking": wording.lacking(task)
        if task.phase == Phase.AWAITING_APPROVAL and task.lacking
        else "",
    }


def button(task: Task, command: Command) -> dict[str, Any]:
    url = reverse("api:control_task", args=[task.chat_id])
    return _button(url, command, revision=task.revision, task=str(task.id))


def _button(url: str, command: Command, **body: object) -> dict[str, Any]:
    return {
        "url": url,
        "command": command,
        "label": wording.button(command),
        "body": json.dumps({"command": command, **body}),
        "primary": command in GOING_ON,
    }


def _own_buttons(review: Review) -> list[dict[str, Any]]:
    """A /review has no dock."""
    url = reverse("api:control_review", args=[review.id])
    buttons = [
        _button(url, command) | ({"label": _("Cancel review")} if command == Command.CLEAR else {})
        for command in change_review.allowed(review)
    ]
    has_news = (
        review.verdict != Verdict.PASS or review.outcomes.exclude(status="satisfied").exists()
    )
    if (
        not buttons
        and review.finding
        and has_news
        and review.details.keys().isdisjoint(("sent", "replaced"))
    ):
        url, label = reverse("api:send_findings", args=[review.id]), _("Send findings to the agent")
        buttons.append(
            {"url": url, "command": "send", "label": label, "body": "{}", "primary": True}
        )
    return buttons


def _has_moved_on(chat: Chat, task: Task) -> bool:
    ended_at = task.events.latest("revision").at
    return chat.turns.filter(started_at__gt=ended_at).exists()


def _lacks_a_check(chat: Chat) -> bool:
    """A file that awaits its answer has a card already."""
    repository = chat.worktree.repository
    has_a_card = repository.suggestion.from_file and repository.awaits_an_answer
    return repository.is_git and not (repository.check_command or has_a_card)


def _live(review: Review, reviewer: Chat) -> dict[str, Any]:
    calls = list(reviewer.items.filter(state=Item.State.OPEN, kind=Item.Kind.TOOL).order_by("seq"))
    latest = reviewer.items.order_by("-revision").values_list("updated_at", flat=True).first()
    doing = _("Generating") if reviewer.turn_id else _("Starting")
    if review.checks.filter(state__in=UNFINISHED).exists():
        doing = _("Checking")
    elif any(call.text.startswith(("read_", "inspect_")) for call in calls):
        doing = _("Reading")
    return {
        "doing": doing,
        "calls": calls,
        "last_event_at": latest,
        "deadline_at": review.due_at,
    }


def _own_next_step(review: Review) -> str:
    if review.details.get("sent"):
        return _("The findings were sent to the agent.")
    return wording.pause(review.pause_reason) if review.pause_reason and review.is_open else ""


def _next_step(task: Task, review: Review) -> str:
    if task.pause_reason == Pause.TESTS_CHANGED:
        return ""  # its remark says so
    if task.phase == Phase.PAUSED and not task.failed_review:
        return f"{wording.pause(task.pause_reason)} {_('Resume the task to go on.')}"
    if review.state != ReviewState.APPLIED and not review.skipped:
        return ""
    if task.phase == Phase.AWAITING_APPROVAL:
        return _("The plan waits for your approval.")
    if task.phase == Phase.COMPLETE:
        return _("The task is complete.")
    if task.phase in UNDER_WAY and not task.settings.automatic_continuation:
        return _("Resume the task to go on.")
    return _("The agent is continuing.") if task.phase in UNDER_WAY else ""
