"""An agent that starts while the first message of a new chat is typed."""

import pytest

from sessions_app.actions import spares
from sessions_app.models import Chat, Viewing
from tests.runtime.user import OpenChat


@pytest.fixture
def warm(stage, worker):
    def type_under(mode):
        spares.warm(stage.asker.user, stage.worktree, "claude", mode)
        spare = Chat.objects.get(spare=True, saved_options__permission_mode=mode)
        return OpenChat(str(spare.id), stage.asker, stage.puppets)

    return type_under


def test_the_next_chat_takes_over_the_warm_agent_and_the_one_after_does_not(stage, warm, puppets):
    spare = warm("ask")
    agent = puppets.next().ready()
    warm("ask").wait_for(phase="ready")
    assert not Chat.objects.listed()

    chat, other = stage.new_chat(model="opus"), stage.new_chat()
    assert chat.id == spare.id != other.id
    assert Chat.objects.listed().count() == 2
    chat.send("first")
    request = agent.expect("set_model")
    assert agent.received == []
    agent.reply(request)
    agent.answer()
    chat.wait_for_turns("completed")
    assert puppets.started == 1


def test_a_chat_in_another_mode_does_not_take_it(stage, warm):
    assert warm("full").id != stage.new_chat(permission_mode="plan").id


def test_a_user_keeps_one_warm_agent(warm, puppets):
    first = warm("ask")
    agent = puppets.next().ready()
    first.wait_for(phase="ready")
    warm("plan")
    assert puppets.next().flag("permission-mode") == "plan"
    agent.wait_until_gone()


def test_a_start_that_failed_unseen_leaves_no_trace_in_the_chat(stage, warm, puppets):
    spare = warm("ask")
    puppets.next().exit()
    spare.wait_until_at_rest()
    chat = stage.new_chat()
    assert (chat.id, chat.items(), chat.shown["status"]) == (spare.id, [], "idle")


def test_a_spare_that_is_used_by_its_id_is_never_handed_out(stage, warm):
    spare = warm("ask")
    spare.send("first")
    assert stage.new_chat().id != spare.id


def test_a_spare_is_held_while_its_user_types_and_only_the_latest_one(warm):
    warm("ask")
    latest = warm("plan")
    assert [viewing.chat_id for viewing in Viewing.objects.holding()] == [latest.id]
