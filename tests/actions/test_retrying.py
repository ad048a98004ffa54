"""A retry repeats a message's text only to an agent that may lack it."""

import pytest

from sessions_app.actions.chats import messages
from sessions_app.actions.provider import endings
from sessions_app.models import Chat
from sessions_app.providers import events
from tests.actions.world import CRASH
from tests.support import records

LIMITED = events.TurnEnded("failed", events.Failure("rate_limited", "429"))
READY = events.Ready(commands=(events.Command("compact", ""),))


@pytest.fixture
def claim(chat):
    claim = records.make_ready(chat)
    records.hear(claim, READY, events.ConversationKnown("ours"))
    return claim


def retry(requester, message):
    return messages.retry_message(requester, message.id)["id"]


@pytest.mark.parametrize(
    ("text", "known_in"), [("Hello", "ours"), ("/tmp is full", "ours"), ("/compact now", "")]
)
def test_after_a_failed_turn_only_a_command_is_repeated(claim, requester, text, known_in):
    message = records.begin_turn(claim, text)
    records.hear(claim, LIMITED)
    retry(requester, message)
    assert records.hear(claim).message.known_in == known_in


def test_the_text_is_repeated_if_its_turn_never_began(chat, claim, requester):
    message = records.send(chat)
    records.hear(claim)
    records.hear(claim, LIMITED)
    retry(requester, message)
    assert records.hear(claim).message.known_in == ""


def test_the_text_is_repeated_after_a_kill(chat, claim, requester):
    message = records.begin_turn(claim)
    endings.settle(claim, CRASH, endings.Evidence.NONE)
    assert chat.messages.get(id=retry(requester, message)).known_in == ""


def test_the_text_is_repeated_if_the_conversation_was_lost_meanwhile(chat, claim, requester):
    message = records.begin_turn(claim)
    records.hear(claim, LIMITED)
    retry(requester, message)
    Chat.objects.filter(id=chat.id).update(conversation_id="a fresh one")
    assert records.hear(claim).message.known_in == ""


def test_an_edited_retry_is_sent_in_full(chat, claim, requester):
    message = records.begin_turn(claim)
    records.hear(claim, LIMITED)
    messages.edit_message(requester, retry(requester, message), "Something else")
    assert records.hear(claim).message.known_in == ""
