from uuid import uuid4

import pytest

from sessions_app.actions import transaction
from sessions_app.actions.chats import messages, requests
from sessions_app.actions.ledger import Requester
from sessions_app.rules.messages import MAX_CHARACTERS
from sessions_app.rules.refusals import Refusal
from tests.runtime.interference import meanwhile, pausing, wait_for_sweeps


@pytest.fixture
def agent(worker, chat):
    return chat.begin_turn()


def test_a_message_is_delivered_only_once_it_is_acknowledged(worker, chat):
    agent = chat.warm()
    sent = chat.send("first")
    assert agent.expect_message() == str(sent)
    assert (chat.states, chat.row.pending_turn_start) == (["sending"], True)

    agent.move_message(str(sent), "queued")
    chat.wait_for_states("delivered")
    assert (chat.shown["status"], chat.turns) == ("working", [])
    agent.move_message(str(sent), "started")
    chat.wait_for_turn()
    assert not chat.row.pending_turn_start


def test_a_finished_turn_changes_the_summary(chat, agent):
    before = chat.shown
    agent.end_turn()
    chat.wait_for(status="idle", unread=True)
    assert chat.shown["revision"] > before["revision"]
    assert chat.shown["last_activity_at"] > before["last_activity_at"]


def test_equal_texts_are_two_messages_and_a_repeated_request_is_one(worker_host, chat, agent):
    for op_id in ("a", "a", "b"):
        messages.send_message(Requester(worker_host.requester.user, op_id), chat.id, "again")
    agent.end_turn()
    agent.answer().answer()
    chat.wait_for_turns(*["completed"] * 3)
    agent.sync()
    assert agent.received == ["first", "again", "again"]


def test_messages_wait_for_the_turn_and_can_be_changed_until_they_are_written(
    worker_host, chat, agent
):
    withdrawn, edited = chat.send("regretted"), chat.send("draft")
    chat.wait_until_seen(agent)
    messages.withdraw_message(worker_host.requester, withdrawn)
    messages.edit_message(worker_host.requester, edited, "final")
    agent.end_turn()
    agent.expect_message()
    assert agent.received == ["first", "final"]
    with pytest.raises(Refusal, match="already left the queue"):
        messages.withdraw_message(worker_host.requester, edited)


def test_a_message_goes_by_itself_once_its_editor_has_vanished(chat, agent):
    edited, _behind = chat.send("second"), chat.send("third")
    messages.hold_for_editing(edited, editor := uuid4())
    agent.end_turn()
    chat.wait_for(status="idle")
    wait_for_sweeps()
    assert chat.states == ["delivered", "queued", "queued"]
    chat.row.messages.filter(id=edited).update(
        editors={str(editor): 0}
    )  # which sends no notification
    agent.answer().answer()
    assert agent.received == ["first", "second", "third"]


def test_a_withdrawal_that_races_with_the_write_is_refused(worker_host, chat, agent):
    second = chat.send("second")
    chat.wait_until_seen(agent)
    with pausing(transaction, "derive_status") as reached:
        agent.end_turn()
        reached()
        withdrawal = meanwhile(messages.withdraw_message, worker_host.requester, second)
    with pytest.raises(Refusal):
        withdrawal.result()
    agent.answer()
    chat.wait_for_states("delivered", "delivered")


def test_after_a_failed_turn_the_queue_waits_and_a_new_message_goes_through(chat, agent):
    waiting = chat.send("counted on it")
    agent.fail_turn("Overloaded")
    chat.wait_for(status="error")
    assert chat.states == ["delivered", "paused"]

    chat.send("new")
    agent.answer()
    chat.wait_for_turns("failed", "completed")
    agent.sync()
    assert agent.received == ["first", "new"]
    chat.send_now(waiting)
    assert agent.expect_message() == str(waiting)


@pytest.mark.parametrize(
    ("result", "status"), [({}, "idle"), ({"is_error": True, "result": "Bad request"}, "error")]
)
def test_a_result_without_a_turn_settles_the_message(worker, chat, result, status):
    agent = chat.warm()
    chat.send("first")
    agent.expect_message()
    agent.end_turn(**result)
    chat.wait_for(status=status)
    assert (chat.states, chat.turns, chat.items("turn")) == (["delivered"], [], [])


def test_a_turn_that_the_agent_begins_by_itself_is_shown_like_any_other(worker, chat):
    agent = chat.warm()
    agent.announce_turn()
    chat.wait_for(status="working")
    chat.send("meanwhile")
    chat.wait_until_seen(agent)
    assert agent.received == []

    agent.say_text("The build finished.")
    agent.end_turn()
    agent.answer()
    chat.wait_for_turns("completed", "completed")
    assert chat.texts("assistant") == ["The build finished.", "Done."]


def test_a_silent_tool_may_run_for_hours(chat, agent, clock):
    tool = agent.start_tool()
    agent.sync()
    clock.advance(12 * 3600)
    wait_for_sweeps()
    assert chat.shown["status"] == "working"
    agent.finish_tool(tool, "built")
    agent.end_turn()
    chat.wait_for_turns("completed")


def test_an_approval_reaches_the_agent(worker_host, chat, agent):
    key = agent.ask_approval()
    chat.wait_for(status="needs_input")
    requests.answer_request(worker_host.requester, chat.row.requests.get().id, "allow")
    assert agent.expect_response(key)["response"]["behavior"] == "allow"
    assert chat.shown["status"] == "working"


def test_the_longest_message_arrives_whole(worker, chat):
    text = "🐋" * MAX_CHARACTERS
    assert chat.begin_turn(text).received == [text]
