import pytest

from sessions_app.rules.refusals import Refusal


@pytest.fixture
def earlier(worker, chat):
    """A provider that completed a turn, and is gone."""
    agent = chat.begin_turn()
    agent.end_turn()
    agent.exit()
    chat.wait_until_at_rest()
    return agent


def test_a_send_restarts_the_provider_on_the_same_conversation(chat, earlier, puppets):
    chat.send("second", epoch=0)
    agent = puppets.next().ready().answer()
    chat.wait_for_turns("completed", "completed")
    assert (earlier.resumed, agent.resumed) == (None, earlier.conversation)
    assert (agent.received, chat.texts("status")) == (["second"], [])


def test_a_provider_that_was_only_warmed_leaves_nothing_to_resume(worker, chat):
    chat.warm().exit()
    chat.wait_until_at_rest()
    assert chat.warm().resumed is None


def test_a_lost_conversation_with_completed_turns_is_unresumable(chat, earlier, puppets):
    chat.hold()
    chat.send("second")
    puppets.next().deny_conversation()
    chat.wait_until_at_rest()
    error = chat.shown["error"]
    assert (error["kind"], chat.states) == ("unresumable", ["delivered", "rejected"])
    assert "No conversation found" in error["message"]
    assert "Start a new chat" in error["message"]
    assert (chat.starts, chat.row.conversation_id) == (2, earlier.conversation)


def test_a_lost_conversation_without_a_completed_turn_starts_afresh_and_says_so(
    worker, chat, puppets
):
    chat.begin_turn().kill()
    chat.wait_until_at_rest()
    chat.retry(chat.messages[0].id)
    puppets.next().deny_conversation()
    fresh = puppets.next().ready().answer()
    chat.wait_for_turns("failed", "completed")
    assert (fresh.resumed, chat.row.conversation_id) == (None, fresh.conversation)
    assert (fresh.received, chat.failures) == (["first"], ["provider_process_exited"])
    assert "had saved nothing of this chat" in chat.texts("status")[-1]


def test_starting_afresh_is_tried_only_once(worker, chat, puppets):
    chat.begin_turn().kill()
    chat.wait_until_at_rest()
    chat.send("second")
    puppets.next().deny_conversation()
    puppets.next().deny_conversation()
    chat.wait_until_at_rest()
    assert (chat.starts, chat.states) == (3, ["delivered", "rejected"])


def test_another_conversation_than_the_one_asked_for_fails_the_turn(chat, earlier, puppets):
    chat.send("second")
    chat.send("third")
    agent = puppets.next().ready()
    agent.move_message(agent.expect_message(), "started")
    agent.say(
        {"type": "system", "subtype": "init", "session_id": "another"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Who are you?"}]}},
        {"type": "result"},
    )
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures) == (["completed", "failed"], ["conversation_lost"])
    assert (chat.row.conversation_id, chat.texts("assistant")) == (earlier.conversation, [])
    assert (agent.received, chat.states[-1]) == (["second"], "paused")


def test_a_clear_changes_the_conversation_on_purpose(worker, chat, puppets):
    agent = chat.begin_turn("/clear")
    agent.say({"type": "conversation_reset"})
    agent.conversation = "after-the-clear"
    agent.announce_turn()
    agent.end_turn()
    chat.wait_for(epoch=1, status="idle")
    with pytest.raises(Refusal) as refused:
        chat.send("typed before", epoch=0)
    assert refused.value.code == "checkpoint_stale"

    chat.send("typed after", epoch=1)
    agent.answer().exit()
    chat.wait_until_at_rest()
    assert (chat.warm().resumed, chat.failures) == ("after-the-clear", [])
    assert puppets.received == ["/clear", "typed after"]
