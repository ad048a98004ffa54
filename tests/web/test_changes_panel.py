from django.urls import reverse

from sessions_app.actions.chats.delivery import move
from sessions_app.actions.transaction import changing
from sessions_app.rules.messages import MessageMove
from tests.support import records


def test_turns_are_offered_latest_first_whenever_they_were_typed(client):
    chat = records.make_chat()
    typed = [records.send(chat, text) for text in ("typed first", "typed second")]
    for message in reversed(typed):
        message.tree_before = "a" * 40
        with changing(chat.id) as locked:
            move(locked, message, MessageMove.WRITE)
            move(locked, message, MessageMove.ACKNOWLEDGE)
    page = client.get(reverse("changes", args=[chat.worktree_id, chat.id])).text
    assert page.index("typed first") < page.index("typed second")
