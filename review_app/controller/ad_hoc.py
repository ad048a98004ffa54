"""`/review`: one independent review of a worktree's changes. It grants and continues nothing."""

from django.utils.translation import gettext as _

from review_app import prompts
from review_app.controller import commands
from review_app.controller.changes import commit, latest_task, next_number, note, start_afresh
from review_app.controller.jobs import open_job
from review_app.evidence.events import journal
from review_app.rules.commands import Command, focus_of_review
from review_app.rules.states import Kind, Phase
from sessions_app.actions.changes import call_supervisor
from sessions_app.actions.delivery import move
from sessions_app.actions.jobs import usable
from sessions_app.models import Chat, Message
from sessions_app.rules.messages import Move
from sessions_app.rules.refusals import Refusal


def take(chat: Chat, message: Message) -> bool:
    focus = focus_of_review(message.text)
    if focus is None:
        return False
    commands.check_objective(message.text)
    usable(chat.worktree)
    before = latest_task(chat, ad_hoc=True)
    if before and before.phase == Phase.REVIEWING:
        raise Refusal("review_running", _("A review is under way. Wait for it, or cancel it."))
    if before and not before.finished:
        commands.apply(before, Command.CLEAR)
    move(chat, message, Move.CARRY_OUT)

    said = journal(chat).filter(message__epoch=chat.epoch)
    seqs = list(said.values_list("seq", flat=True))
    task = chat.tasks.create(
        number=next_number(chat),
        ad_hoc=True,
        objective=prompts.render("change_objective", focus=focus),
        first_seq=seqs[0],
        request_seq=seqs[-1],
        stage=Phase.ACTIVE,
    )
    start_afresh(task)
    note(task, "created")
    open_job(task, Kind.CHANGE)
    commit(task)
    chat.title = chat.title or _("Review of the changes")
    call_supervisor(chat)
    return True


def stopped(chat: Chat) -> None:
    """One that has failed or is paused spends nothing, and keeps its offer to go on."""
    task = latest_task(chat, ad_hoc=True)
    if task and task.phase == Phase.REVIEWING:
        commands.apply(task, Command.CLEAR)
