"""A usage limit or a budget stops a chat. Every function here runs inside a change.

The stoppage is the chat's error, so whatever clears that, such as a new message or a turn that the
agent begins by itself, also calls off its going on. `going_on.py` has what ends one on purpose.
"""

from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.actions.chats.delivery import pause_queue
from sessions_app.actions.chats.journal import redraw, report_problem
from sessions_app.actions.job_queue import add_job
from sessions_app.models import Chat, Message, Stoppage
from sessions_app.queries.stoppages import goes_on_after_limits
from sessions_app.rules.problems import Problem

# The provider's clock may be behind ours, so that a limit outlasts the time that it named.
MOST_SKEW, AFTER_SKEW = timedelta(minutes=10), timedelta(minutes=1)


def report_stoppage(
    chat: Chat,
    problem: Problem,
    resets_at: datetime | None,
    *,
    again: Message | None = None,
    **terms: Any,
) -> None:
    """`terms` are fields of `Stoppage`."""
    now, earlier = timezone.now(), chat.stoppage
    if resets_at and resets_at <= now:
        resets_at = now + AFTER_SKEW if now - resets_at < MOST_SKEW else None
    held = [str(id_) for id_ in chat.messages.due().of_users().values_list("id", flat=True)]
    held += earlier.held if earlier else _still_held(chat)
    if earlier:  # as when the reviewer and then the agent meet the same limit
        terms["cut_a_turn"] = terms.get("cut_a_turn") or earlier.cut_a_turn
    report_problem(chat, problem, again=again)
    pause_queue(chat)
    terms = {"agent": chat.agent, "resets_at": resets_at, "held": held} | terms
    assert chat.error_item
    stoppage = Stoppage.objects.create(item=chat.error_item, **terms)
    if resets_at and not (chat.is_reviewer or stoppage.is_budget):
        user = again.author if again else chat.creator
        if goes_on_after_limits(user):
            go_on_at(chat, stoppage, resets_at, user)


def go_on_at(chat: Chat, stoppage: Stoppage, moment: datetime, user: User) -> None:
    stoppage.goes_on_at, stoppage.goes_on_for = moment, user
    _save(chat, stoppage)
    add_job(
        host_id=chat.worktree.repository.host_id,
        kind=job_kinds.GO_ON,
        key=f"stoppage {stoppage.pk}",
        run_after=moment,
        arguments={"stoppage": stoppage.pk},
    )


def move_reset(chat: Chat, stoppage: Stoppage, moment: datetime) -> None:
    stoppage.resets_at = moment
    if stoppage.goes_on_for:
        go_on_at(chat, stoppage, moment, stoppage.goes_on_for)
    else:
        _save(chat, stoppage)


def stay_stopped(chat: Chat) -> None:
    if (stoppage := chat.stoppage) and stoppage.goes_on_at:
        stoppage.goes_on_at = stoppage.goes_on_for = None
        _save(chat, stoppage)


def _still_held(chat: Chat) -> list[str]:
    """A message that ended the last stoppage, and was stopped too, has overtaken nothing."""
    last = Stoppage.objects.filter(item__chat=chat).order_by("item__seq").last()
    if last is None or chat.messages.filter(written_at__gt=last.item.created_at).exists():
        return []
    return list(last.held)


def _save(chat: Chat, stoppage: Stoppage) -> None:
    stoppage.save()
    redraw(chat, id=stoppage.pk)
    chat.last_activity_at = timezone.now()  # which has the sidebar drawn again
