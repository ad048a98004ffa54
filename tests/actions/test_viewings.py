from uuid import uuid4

import pytest

from sessions_app.actions.chats import messages, viewings
from sessions_app.actions.provider import endings, leases
from sessions_app.rules.refusals import Refusal
from tests.actions.world import CRASH, ON_ORDERS
from tests.support import records


@pytest.fixture
def viewing(chat):
    viewings.begin(viewing := uuid4(), chat.id)
    return viewing


def reserve(chat):
    return leases.reserve(chat.id, records.make_worker().id, "boot")


def test_a_glance_starts_nothing_and_a_hold_starts_one_provider(chat, viewing):
    assert reserve(chat) is None
    viewings.hold(viewing, chat.id, typed=False)
    endings.settle(reserve(chat).claim, ON_ORDERS, endings.Evidence.NONE)
    viewings.hold(viewing, chat.id, typed=False)  # as after a reconnect
    assert reserve(chat) is None


def test_a_hold_whose_start_failed_still_holds_and_does_not_try_again(chat, viewing):
    viewings.hold(viewing, chat.id, typed=False)
    endings.settle(reserve(chat).claim, CRASH, endings.Evidence.NONE)
    viewings.hold(viewing, chat.id, typed=True)
    assert reserve(chat) is None
    assert chat.viewings.holding().exists()


def test_a_page_that_has_left_can_neither_send_nor_hold(chat, requester, viewing):
    chat.viewings.update(holds=True)
    viewings.end(viewing, left=True)
    with pytest.raises(Refusal) as refused:
        messages.send_message(requester, chat.id, "Hello", viewing=viewing)
    assert refused.value.code == "attachment_detached"
    viewings.begin(viewing, chat.id)
    viewings.hold(viewing, chat.id, typed=True)
    assert not chat.viewings.holding().exists()
    assert reserve(chat) is None


def test_a_page_whose_socket_dropped_stops_holding_and_can_still_send(chat, requester, viewing):
    viewings.hold(viewing, chat.id, typed=False)
    viewings.end(viewing, left=False)
    assert not chat.viewings.holding().exists()
    assert messages.send_message(requester, chat.id, "Hello", viewing=viewing)["state"] == "queued"
