"""Going on with a chat that a usage limit or a budget has stopped, now or at a set time."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from orca_web.platform.english import _
from orca_web.platform.prompts import render_prompt
from sessions_app.access import Access
from sessions_app.actions.chats import messages, prompting, stoppages
from sessions_app.actions.chats.delivery import save_message
from sessions_app.actions.chats.journal import add_notice, call_for_attention, clear_problem
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import call_worker, changing, derive_status, in_lock_order
from sessions_app.models import Chat, HostJob, Operation, Role, Stoppage
from sessions_app.queries import sandbox_policy
from sessions_app.queries.budgets import spent_budget
from sessions_app.queries.serializers import ChatDetailAnswer, serialize_chat_in_detail
from sessions_app.queries.stoppages import stopped_alike
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.refusals import Forbidden, Refusal
from sessions_app.supervision import supervisor

When = Literal["reset", "now", "never"]
IF_UNKNOWN = timedelta(hours=1)  # in place of a reset that the agent has not named


class GoingOnAnswer(TypedDict):
    chats: list[ChatDetailAnswer]


@operation
def go_on(asked: Operation, chat_id: UUID, when: When, all_alike: bool = False) -> GoingOnAnswer:
    """With `all_alike`, the same goes for each chat of the user's that the same thing stopped."""
    chats = Chat.objects.filter(id=chat_id)
    if all_alike and (stoppage := Stoppage.objects.current().filter(item__chat=chat_id).first()):
        alike = stopped_alike(stoppage, Access.of(asked.user))
        chats |= Chat.objects.filter(id__in=alike.values("item__chat"))
    with transaction.atomic():
        answers = []
        for each in in_lock_order(chats) or [chat_id]:
            # One of the others may have gone on since, or be barred to this user.
            with suppress(*([] if each == chat_id else [Refusal])), changing(each) as chat:
                _choose(asked.user, chat, when)
                derive_status(chat)
                answers.append(serialize_chat_in_detail(chat))
        return record(asked, GoingOnAnswer(chats=answers), chats.get(id=chat_id))


def go_on_as_planned(stoppage_id: int) -> None:
    """Safe to repeat, since going on ends the stoppage."""
    due = Stoppage.objects.current().filter(pk=stoppage_id, goes_on_at__lte=timezone.now())
    if not (chat_id := due.values_list("item__chat", flat=True).first()):
        return
    with changing(chat_id) as chat:
        if (stoppage := due.first()) and (user := stoppage.goes_on_for):
            if not Access.of(user).may(Role.OPERATE, chat.worktree.repository_id):
                raise Forbidden(_("%(user)s no longer operates this repository.") % {"user": user})
            sandbox_policy.require_may_drive(user, chat)
            _go_on(user, chat, stoppage)


def going_on_failed(job: HostJob, cause: str) -> None:
    stoppage = Stoppage.objects.current().get(pk=job.arguments["stoppage"])
    with changing(stoppage.item.chat_id) as chat:
        stoppages.stay_stopped(chat)
        add_notice(chat, _("This chat could not go on.") + f" {cause}", warning=True)
        call_for_attention(chat, AlertEvent.FAILED)


def _choose(user: User, chat: Chat, when: When) -> None:
    if not (stoppage := chat.stoppage):
        raise Refusal("not_stopped", _("No usage limit or budget is stopping this chat."))
    messages.require_open(chat)
    sandbox_policy.require_may_drive(user, chat)
    if when == "never":
        stoppages.stay_stopped(chat)
    elif when == "reset" and (moment := _reset_of(stoppage)):
        stoppages.go_on_at(chat, stoppage, moment, user)
    else:
        _go_on(user, chat, stoppage)


def _reset_of(stoppage: Stoppage) -> datetime | None:
    """None if there is nothing to wait for."""
    if stoppage.renewable or stoppage.has_reset:
        return None
    return stoppage.resets_at or timezone.now() + IF_UNKNOWN


def _go_on(user: User, chat: Chat, stoppage: Stoppage) -> None:
    messages.require_open(chat)
    if stoppage.renewable:
        chat.budget_renewed_at = timezone.now()
    if spent := spent_budget(chat):
        if spent.resets_at:
            raise Refusal(spent.problem.code, spent.problem.text)
        # Only the card of that budget offers to renew it.
        stoppages.report_stoppage(chat, spent.problem, None, renewable=True)
        return
    again = chat.messages.filter(id=stoppage.item.data["again"]).first()
    if again:
        # With an id of its own, since one request may send a message in several chats.
        messages.send_again(chat, Operation(user=user, op_id=str(uuid4())), again)
    clear_problem(chat)
    if not supervisor().go_on(chat) and stoppage.cut_a_turn and not again:
        prompting.prompt(chat, render_prompt("go_on").strip())
    # They take their places behind what carries on the turn that they were waiting for.
    for message in chat.messages.queued().filter(id__in=stoppage.held):
        chat.last_message_number += 1
        message.number, message.paused = chat.last_message_number, False
        save_message(chat, message)
    chat.unread, chat.last_activity_at = False, timezone.now()
    call_worker(chat)
