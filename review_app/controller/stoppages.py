"""What a usage limit or a budget does to a task or a review, and how they go on afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from review_app.controller import change_review, commands
from review_app.controller.transaction import commit, current_phase, open_task
from review_app.rules.commands import Command
from review_app.rules.states import STOPPAGES, UNDER_WAY
from sessions_app.actions.transaction import call_supervisor
from sessions_app.models import Chat
from sessions_app.rules.budgets import Budget


def budget_of(chat: Chat) -> tuple[Budget, datetime] | None:
    task = open_task(chat)
    if task is None or task.phase not in UNDER_WAY:
        return None
    return Budget(task.settings.task_budget_usd, task.settings.task_budget_tokens), task.created_at


def go_on(chat: Chat) -> bool:
    for review in chat.reviews.filter(task=None, pause_reason__in=STOPPAGES):
        change_review.carry_out(review, Command.RESUME)
    call_supervisor(chat)
    task = open_task(chat)
    if task is None or not (task.pause_reason in STOPPAGES or current_phase(task) in UNDER_WAY):
        return False
    # Nobody may have looked in, so what ends a task that goes in circles keeps counting.
    streaks = task.streaks
    commands.resume(task)
    task.streaks = streaks
    commit(task)
    return True


@contextmanager
def handing_over(chat: Chat, successor: Chat, note: str) -> Iterator[str]:
    if not (task := open_task(chat)):
        yield note
        return
    commands.apply(task, Command.CLEAR)
    yield f"/task new {task.objective}\n\n{note}".strip()
    # What the user has allowed or forbidden for the task holds for its new agent too.
    successor.tasks.update(lands=task.lands, auto_approve=task.auto_approve)
