"""An agent that starts while the first message of a new chat is typed."""

import pytest

from sessions_app.actions.chats import prewarming
from sessions_app.models import Chat, Viewing
from tests.runtime.user import OpenChat


@pytest.fixture
def warm(worker_host, worker):
    def type_under(mode):
        prewarming.warm(worker_host.requester.user, worker_host.worktree, "claude", mode)
        prewarmed = Chat.objects.get(role="prewarmed", saved_options__permission_mode=mode)
        return OpenChat(str(prewarmed.id), worker_host.requester, worker_host.puppets)

    return type_under


def test_the_next_chat_takes_over_the_warm_agent_and_the_one_after_does_not(
    worker_host, warm, puppets
):
    prewarmed = warm("ask")
    agent = puppets.next().ready()
    warm("ask").wait_for(phase="ready")
    assert not Chat.objects.listed()

    chat, other = worker_host.new_chat(model="opus"), worker_host.new_chat()
    assert chat.id == prewarmed.id != other.id
    assert Chat.objects.listed().count() == 2
    chat.send("first")
    request = agent.expect("set_model")
    assert agent.received == []
    agent.reply(request)
    agent.answer()
    chat.wait_for_turns("completed")
    assert puppets.started == 1


def test_a_chat_in_another_mode_does_not_take_it(worker_host, warm):
    assert warm("full").id != worker_host.new_chat(permission_mode="plan").id


def test_a_user_keeps_one_warm_agent(warm, puppets):
    first = warm("ask")
    agent = puppets.next().ready()
    first.wait_for(phase="ready")
    warm("plan")
    assert puppets.next().flag("permission-mode") == "plan"
    agent.wait_until_gone()


def test_a_start_that_failed_unseen_leaves_no_trace_in_the_chat(worker_host, warm, puppets):
    prewarmed = warm("ask")
    puppets.next().exit()
    prewarmed.wait_until_at_rest()
    chat = worker_host.new_chat()
    assert (chat.id, chat.items(), chat.shown["status"]) == (prewarmed.id, [], "idle")


def test_a_prewarmed_chat_that_is_used_by_its_id_is_never_handed_out(worker_host, warm):
    prewarmed = warm("ask")
    prewarmed.send("first")
    assert worker_host.new_chat().id != prewarmed.id


def test_a_prewarmed_chat_is_held_while_its_user_types_and_only_the_latest_one(warm):
    warm("ask")
    latest = warm("plan")
    assert [viewing.chat_id for viewing in Viewing.objects.holding()] == [latest.id]
