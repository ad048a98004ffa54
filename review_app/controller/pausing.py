"""Stopping a task's reviews and automatic turns. Only the user ends a pause."""

from uuid import UUID

from review_app.controller.changes import (
    commit,
    current_phase,
    latest_tasks,
    note,
    open_task,
    withdraw_own_prompts,
)
from review_app.controller.jobs import end_attempt, void
from review_app.models import Task
from review_app.rules.states import JUDGING, UNDER_WAY, Cause, JobState, Pause, Phase
from sessions_app.actions.changes import changing
from sessions_app.actions.prompting import stop_automatic_turn
from sessions_app.models import Chat

STOP_THE_TURN = (Pause.USER, Pause.OFF, Pause.NEEDS_USER, Pause.REVISIONS, Pause.NO_PROGRESS)


def pause(task: Task, reason: Pause) -> None:
    withdraw_own_prompts(task)
    if reason in STOP_THE_TURN:
        stop_automatic_turn(task.chat)
    if job := task.open_job:
        end_attempt(job)
        if job.state in JUDGING:
            job.become(JobState.QUEUED)
            job.next_cause = Cause.RESUME
        job.due_at = None
    if reason != Pause.FAULT:
        _revoke_permit(task)
    task.pause_reason, task.turn_wanted = reason, False
    note(task, "paused", reason)


def stopped(chat: Chat) -> None:
    if task := open_task(chat):
        _interrupt(task, Pause.STOPPED)


def rewound(chat: Chat) -> None:
    """It may have taken away the very work that is being judged."""
    if task := open_task(chat):
        if failed := task.failed_job:
            failed.become(JobState.STALE)
        void(task)
        pause(task, Pause.REWOUND)
        commit(task)


def worker_gone(worker_id: UUID) -> None:
    attended = Task.objects.filter(worker=worker_id, phase__in=[*UNDER_WAY, Phase.PAUSED])
    for chat_id in attended.order_by("chat").values_list("chat", flat=True):
        with changing(chat_id) as chat:
            for task in latest_tasks(chat):
                if task.worker_id == worker_id and not task.finished:
                    task.worker = None
                    _interrupt(task, Pause.RESTART)


def _interrupt(task: Task, reason: Pause) -> None:
    """A task that already waits for the user keeps its reason."""
    if current_phase(task) in UNDER_WAY:
        pause(task, reason)
    elif task.failed_job:
        _revoke_permit(task)
        note(task, "permit_revoked", reason)
    commit(task)


def _revoke_permit(task: Task) -> None:
    job = task.open_job or task.failed_job
    if job and job.permit:
        job.permit["running"] = False
