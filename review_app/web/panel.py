"""The Task panel: requirements, what became of each, and every review."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from review_app.controller.commands import allowed
from review_app.controller.transaction import latest_task
from review_app.models import Outcome, Review, Task
from review_app.rules.commands import Command
from review_app.rules.states import ReviewKind, ReviewState
from review_app.web.cards import button
from sessions_app.access import Need, access_of, requires
from sessions_app.models import Chat, Role

WORSE = ("satisfied", "unverified", "failed")


@require_safe
@requires(Need.VIEW)
def panel(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    chat = get_object_or_404(Chat, id=chat_id)
    context: dict[str, Any] = {"chat": chat, "link_root": _link_root(request, chat)}
    if task := latest_task(chat):
        advance = Command.AUTO_APPROVE_OFF if task.auto_approve else Command.AUTO_APPROVE_ON
        offered = [Command.LAND_ON, Command.LAND_OFF, Command.CLEAR]
        offered = offered if task.approved else [advance, *offered]
        context |= _described(task) | {
            "buttons": [button(task, command) for command in offered if command in allowed(task)],
            "past": chat.tasks.exclude(id=task.id).order_by("-number"),
        }
    return render(request, "reviews/panel.html", context)


@require_safe
@requires(Need.VIEW)
def past_task(request: HttpRequest, chat_id: UUID, number: int) -> HttpResponse:
    task = get_object_or_404(Task, chat=chat_id, number=number)
    context = _described(task) | {"link_root": _link_root(request, task.chat)}
    return render(request, "reviews/task.html", context)


def _link_root(request: HttpRequest, chat: Chat) -> str:
    chat.link_files(access_of(request).may(Role.OPERATE, chat.worktree.repository_id))
    return chat.link_root


def _described(task: Task) -> dict[str, Any]:
    reviews = list(
        task.reviews.select_related("card")
        .prefetch_related("outcomes", "checks")
        .order_by("card__seq")
    )
    standing = [
        outcome
        for review in reviews
        if _still_stands(review, task)
        for outcome in review.outcomes.all()
    ]
    # The latest review's word on each criterion, and of its several outcomes the worst.
    place = {review.id: number for number, review in enumerate(reviews)}
    ranked = sorted(standing, key=lambda each: (place[each.review_id], WORSE.index(each.status)))
    latest: dict[str | None, Outcome] = {outcome.criterion_id: outcome for outcome in ranked}
    checked = [review for review in reviews if review.checks.all()][-1:]
    now = task.settings.review_verification == "independent"
    last = standing[-1].review_id if standing else None
    return {
        "task": task,
        "chat_id": task.chat_id,
        "requirements": [(criterion, latest.get(criterion["id"])) for criterion in task.criteria],
        "left_out": [o for o in standing if o.criterion_id is None and o.review_id == last],
        "reviews": reviews,
        "checks": [check for review in checked for check in review.checks.all()],
        "independent": any(review.independent for review in reviews) if task.finished else now,
    }


def _still_stands(review: Review, task: Task) -> bool:
    """Whether it judged the work as it now is, and not a plan or an attempt since redone."""
    if review.state != ReviewState.APPLIED or review.scope["plan_version"] != task.plan_version:
        return False
    judged = {node["id"]: node["attempt"] for node in review.scope["nodes"]}
    same = {node["id"]: node["attempt"] == judged.get(node["id"]) for node in task.nodes}
    if review.kind == ReviewKind.NODE:
        return bool(same[review.scope["node_id"]])
    return review.kind == ReviewKind.FINAL and all(same.values())
