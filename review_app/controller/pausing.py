"""Stopping a task's reviews and automatic turns. Only the user ends a pause."""

from uuid import UUID

from review_app.controller.reviews import suspend, void
from review_app.controller.transaction import commit, current_phase, open_task
from review_app.models import Task
from review_app.models.tasks import Supervised
from review_app.rules.states import UNDER_WAY, Pause, Phase, ReviewMove
from sessions_app.actions.chats.delivery import withdraw_prompts
from sessions_app.actions.chats.prompting import stop_automatic_turn
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Worker

STOP_THE_TURN = (Pause.USER, Pause.OFF, Pause.NEEDS_USER, Pause.REVISIONS, Pause.NO_PROGRESS)


def pause(task: Task, reason: Pause) -> None:
    withdraw_prompts(task.chat)
    if reason in STOP_THE_TURN:
        stop_automatic_turn(task.chat)
    if review := task.open_review:
        suspend(review)
    if reason != Pause.FAULT:
        _revoke_permit(task)
    task.pause_reason, task.turn_wanted = reason, False
    task.note("paused", reason)


def assign(owner: Supervised, chat: Chat, worker_id: UUID) -> Pause | None:
    """Gives it this worker if it has none. Returns why it must pause, if it must."""
    owner.worker_id = owner.assigned_worker or worker_id
    if not Worker.objects.filter(id=owner.worker_id, stopped_at=None).exists():
        return Pause.RESTART
    return Pause.AGENT_FAILED if chat.worktree.is_gone else None


def for_stoppage(chat: Chat) -> Pause | None:
    """The reason to pause for, if a usage limit or a budget has stopped the chat."""
    stoppage = chat.stoppage
    return (Pause.BUDGET if stoppage.is_budget else Pause.LIMIT) if stoppage else None


def stopped(chat: Chat) -> None:
    if task := open_task(chat):
        _interrupt(task, Pause.STOPPED)


def rewound(chat: Chat) -> None:
    """It may have taken away the very work that is being judged."""
    if task := open_task(chat):
        if failed := task.failed_review:
            failed.move(ReviewMove.VOID)
        void(task)
        pause(task, Pause.REWOUND)
        commit(task)


def worker_gone(worker_id: UUID) -> None:
    assigned = Task.objects.filter(worker=worker_id, phase__in=[*UNDER_WAY, Phase.PAUSED])
    for chat_id in assigned.order_by("chat").values_list("chat", flat=True):
        with changing(chat_id) as chat:
            if (task := open_task(chat)) and task.worker_id == worker_id:
                task.worker = None
                _interrupt(task, for_stoppage(chat) or Pause.RESTART)


def _interrupt(task: Task, reason: Pause) -> None:
    """A task that already waits for the user keeps its reason."""
    if current_phase(task) in UNDER_WAY:
        pause(task, reason)
    elif task.failed_review:
        _revoke_permit(task)
        task.note("permit_revoked", reason)
    commit(task)


def _revoke_permit(task: Task) -> None:
    review = task.open_review or task.failed_review
    if review and review.permit:
        review.permit["running"] = False
