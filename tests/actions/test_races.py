"""Requests that arrive together, each on a connection of its own."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from sessions_app.actions.chats import controls, messages
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import leases
from sessions_app.models import Chat, Message
from sessions_app.providers import events
from sessions_app.rules.refusals import Refusal
from tests.support import records

pytestmark = pytest.mark.django_db(transaction=True)


def together(*calls):
    """What each call returned, or the code of its refusal."""
    start = Barrier(len(calls))

    def run(call):
        connection.ensure_connection()
        start.wait()
        try:
            return call()
        except Refusal as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def sending(chat, text, op_id=None):
    return partial(messages.send_message, Requester(chat.creator, op_id), chat.id, text)


def test_copies_of_one_send_make_one_message_and_get_one_answer(chat):
    answers = together(*[sending(chat, "Hello", "once")] * 8)
    assert answers == [answers[0]] * 8
    assert str(Message.objects.get().id) == answers[0]["id"]


def test_copies_of_one_creation_make_one_chat(chat):
    requester = Requester(chat.creator, "once")
    answers = together(
        *[partial(controls.create_chat, requester, chat.worktree_id, "claude", {})] * 8
    )
    assert answers == [answers[0]] * 8
    assert Chat.objects.exclude(id=chat.id).count() == 1


def test_a_copy_gets_the_first_answer_even_where_a_new_request_would_be_refused(chat):
    withdraw = partial(
        messages.withdraw_message, Requester(chat.creator, "once"), records.send(chat).id
    )
    assert [answer["state"] for answer in together(*[withdraw] * 8)] == ["withdrawn"] * 8


def test_one_op_id_sent_to_several_chats_takes_effect_in_one(chat):
    answers = together(*(sending(records.make_chat(), "Hello", "once") for _ in range(4)))
    assert answers.count("op_id_reused") == 3
    assert Message.objects.count() == 1


def test_sends_at_once_reach_the_agent_in_the_one_order_that_is_shown(chat):
    together(*(sending(chat, f"Message {n}") for n in range(8)))
    shown = list(chat.messages.order_by("number"))
    assert [message.number for message in shown] == list(range(1, 9))
    claim = records.make_ready(chat)
    handed = [records.hear(claim).message]
    while message := records.hear(claim, events.TurnEnded("completed")).message:
        handed.append(message)
    assert handed == shown


def test_of_workers_that_want_one_chat_one_gets_it(chat):
    records.send(chat)
    wants = [partial(leases.reserve, chat.id, records.make_worker().id, "boot") for _ in range(6)]
    assert [won.claim.fence for won in together(*wants) if won] == [1]


def test_a_message_is_either_withdrawn_or_written(chat, requester):
    claim = records.make_ready(chat)
    for _ in range(10):
        withdraw = partial(messages.withdraw_message, requester, records.send(chat).id)
        answer, orders = together(withdraw, partial(records.hear, claim))
        assert (answer == "not_queued") == (orders.message is not None)
        records.hear(claim, events.TurnEnded("completed"))


def test_two_clicks_on_retry_make_one_message(chat, requester):
    claim = records.make_ready(chat)
    message = records.begin_turn(claim)
    records.hear(claim, events.TurnEnded("failed"))
    together(*[partial(messages.retry_message, requester, message.id)] * 4)
    assert chat.messages.count() == 2
