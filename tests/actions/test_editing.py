"""A queued message waits while someone edits it."""

from uuid import uuid4

import pytest

from sessions_app.actions.chats import messages
from sessions_app.providers import events
from sessions_app.rules.refusals import Refusal
from sessions_app.web.chat import regions
from sessions_app.web.shell.pages import find_chat
from tests.support import records

TAB, OTHER_TAB = uuid4(), uuid4()


@pytest.fixture
def claim(chat):
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    return claim


@pytest.fixture
def first(chat, claim):
    """It is being edited, with another behind it, and the turn that they waited for has ended."""
    first = records.send(chat, "first")
    records.send(chat, "second")
    messages.hold_for_editing(first.id, TAB)
    assert records.hear(claim, events.TurnEnded("completed")).message is None
    return first


def test_it_goes_as_edited_and_in_its_place(chat, claim, requester, first):
    drawn = regions.draw(find_chat(chat.id))
    assert "Being edited" in drawn["queue"]
    assert "second" in drawn["queue"]
    messages.edit_message(requester, first.id, "first, reworded")
    messages.end_editing(first.id, TAB)
    assert records.hear(claim).message.text == "first, reworded"
    with pytest.raises(Refusal, match="already left the queue"):
        messages.hold_for_editing(first.id, TAB)


def test_it_waits_for_each_of_two_editors(claim, first):
    messages.hold_for_editing(first.id, OTHER_TAB)
    messages.end_editing(first.id, OTHER_TAB)
    assert records.hear(claim).message is None


def test_a_page_that_was_closed_holds_it_only_for_a_term(chat, claim, first, monkeypatch):
    monkeypatch.setattr(messages, "EDITING_TERM", 0)
    messages.hold_for_editing(first.id, TAB)
    assert find_chat(chat.id).needs_worker  # so the worker looks again with no notification
    assert records.hear(claim).message == first
