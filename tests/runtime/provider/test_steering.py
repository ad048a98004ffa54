import pytest


@pytest.fixture
def agent(worker, chat):
    return chat.begin_turn()


def steer(chat, agent, text):
    """The agent has queued the message, and has not come to it yet."""
    chat.send_now(message := chat.send(text))
    agent.move_message(agent.expect_message(), "queued")
    agent.sync()
    return str(message)


def test_send_now_steers_the_running_turn_past_the_queue(chat, agent):
    chat.send("later")
    now = steer(chat, agent, "now")
    assert chat.states == ["delivered", "queued", "sending"]

    agent.move_message(now, "started")
    chat.wait_for_states("delivered", "queued", "delivered")
    assert (agent.received, chat.turns) == (["first", "now"], ["running"])


@pytest.mark.parametrize("turn_ends_first", [False, True])
def test_a_steering_message_that_stop_drops_is_not_sent(chat, agent, turn_ends_first):
    second = steer(chat, agent, "second")
    chat.stop()
    agent.expect("interrupt")
    if turn_ends_first:
        agent.end_turn(is_error=True)
    agent.move_message(second, "cancelled")
    if not turn_ends_first:
        agent.end_turn(is_error=True)

    chat.wait_for(status="idle", stopping=False)
    assert chat.states == ["delivered", "rejected"]
    assert chat.messages[1].cause == "The turn ended before Claude took this message."
    chat.retry(second)
    agent.answer()
    chat.wait_for_states("delivered", "rejected", "delivered")


def test_a_steering_message_that_a_crash_caught_waiting_is_unconfirmed(chat, agent):
    steer(chat, agent, "second")
    agent.kill()
    chat.wait_for_states("delivered", "unconfirmed")


def test_the_cut_turn_of_a_steering_message_offers_to_send_it_again(chat, agent):
    second = steer(chat, agent, "second")
    agent.end_turn()
    agent.move_message(second, "started")
    agent.sync()
    agent.kill()
    chat.wait_for_turns("completed", "failed")
    assert chat.row.error_item.data["again"] == second


def test_a_turn_that_was_steered_in_behind_a_clear_is_resumed(chat, agent):
    clear = steer(chat, agent, "/clear")
    agent.end_turn()
    agent.move_message(clear, "started")
    after = steer(chat, agent, "remember this")
    agent.say({"type": "conversation_reset"})
    agent.conversation = "after-the-clear"
    agent.announce_turn()
    agent.end_turn()
    agent.move_message(after, "started")
    agent.end_turn()
    chat.wait_for_turns("completed", "completed", "completed")
    agent.exit()
    chat.wait_until_at_rest()
    assert chat.warm().resumed == "after-the-clear"
