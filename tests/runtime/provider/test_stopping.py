import pytest

from sessions_app.actions.provider import sync
from sessions_app.rules.messages import MAX_CHARACTERS
from tests.runtime.interference import pausing, wait_for_sweeps
from tests.runtime.worker_host import LONG
from tests.support.providers.puppet import is_alive


@pytest.fixture
def agent(worker, chat):
    return chat.begin_turn()


def test_stop_cancels_the_turn_and_keeps_the_provider(chat, agent, clock):
    agent.start_tool()
    assert chat.stop()["stopping"]
    agent.expect("interrupt")
    agent.end_turn(is_error=True)
    chat.wait_for(status="idle", stopping=False)
    assert (chat.turns, chat.items("tool")[0].state) == (["stopped"], "interrupted")

    agent.sync()
    clock.advance(LONG)
    chat.send("second")
    agent.answer()
    chat.wait_for_turns("stopped", "completed")
    assert (chat.starts, chat.failures, len(agent.requests("interrupt"))) == (1, [], 1)


def test_after_stop_the_queue_waits_and_a_new_message_goes_through(chat, agent):
    chat.send("counted on it")
    chat.stop()
    chat.send("instead")
    agent.expect("interrupt")
    agent.end_turn()
    agent.answer()
    chat.wait_for_turns("stopped", "completed")
    agent.sync()
    assert (agent.received, chat.states[1]) == (["first", "instead"], "paused")


def test_a_stop_that_the_turn_outran_does_not_hit_the_next(chat, agent):
    agent.sync()
    with pausing(sync, "changing_as_owner") as reached:
        agent.end_turn()
        reached()
        chat.stop()
        chat.send("second")
    agent.answer()
    chat.wait_for_turns("completed", "completed")
    assert agent.requests("interrupt") == []


def test_a_provider_that_ignores_stop_is_ended_when_its_time_is_up(chat, agent, clock):
    agent.linger()
    agent.ignore_sigterm()
    command = agent.spawn(new_session=True)
    chat.stop()
    agent.expect("interrupt")
    clock.advance(LONG / 2)
    wait_for_sweeps()
    assert (agent.alive, chat.shown["stopping"]) == (True, True)

    clock.advance(LONG / 2)
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures, chat.shown["status"]) == (["stopped"], [], "idle")
    assert not agent.alive
    assert not is_alive(command)


def test_stop_ends_the_turn_of_a_frozen_provider(worker_host, chat):
    worker_host.start_worker({"stop_grace": 0.1})
    chat.hold()
    agent = chat.begin_turn()
    agent.begin_text("So far")
    agent.freeze()
    chat.stop()
    chat.wait_until_at_rest()
    assert (chat.turns, chat.texts("assistant"), chat.failures) == (["stopped"], ["So far"], [])
    assert not agent.alive


def test_a_forced_stop_does_not_wait(chat, agent):
    agent.linger()
    chat.stop()
    agent.expect("interrupt")
    chat.stop(force=True)
    chat.wait_until_at_rest()
    assert (agent.alive, chat.turns, chat.shown["stopping"]) == (False, ["stopped"], False)


def test_stop_gets_through_a_full_pipe_and_gives_the_unread_message_back(worker, chat):
    agent = chat.warm()
    agent.sync()
    agent.freeze()
    chat.send("x" * MAX_CHARACTERS)
    chat.wait_for_states("sending")
    chat.stop(force=True)
    chat.wait_until_at_rest()
    assert (chat.states, chat.shown["status"], agent.received) == (["withdrawn"], "idle", [])


def test_a_provider_that_dies_of_the_stop_shows_no_error(chat, agent):
    chat.hold()
    chat.stop()
    agent.expect("interrupt")
    agent.exit()
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures, chat.starts) == (["stopped"], [], 1)


def test_stop_interrupts_an_open_approval(chat, agent):
    key = agent.ask_approval()
    chat.wait_for(status="needs_input")
    chat.stop()
    agent.expect("interrupt")
    agent.end_turn()
    chat.wait_for(status="idle")
    assert chat.row.requests.get().state == "interrupted"
    assert agent.expect_response(key)["response"]["behavior"] == "deny"


def test_stop_ends_background_tasks(chat, agent):
    agent.run_in_background("watcher")
    agent.end_turn()
    chat.wait_for_turns("completed")
    assert chat.stop()["stopping"]
    agent.reply(agent.expect("interrupt"))
    assert agent.expect("stop_task")["task_id"] == "watcher"
    agent.run_in_background()
    chat.wait_for(stopping=False, phase="ready")


def test_stopping_a_later_turn_leaves_a_background_task_and_its_provider(chat, agent):
    agent.run_in_background("server")
    agent.end_turn()
    chat.wait_for_turns("completed")
    chat.send("second")
    agent.begin_turn().sync()
    chat.stop()
    agent.reply(agent.expect("interrupt"))
    agent.end_turn()
    chat.wait_for_turns("completed", "stopped")
    agent.sync()
    assert (chat.shown["stopping"], agent.requests("stop_task")) == (False, [])

    chat.stop()
    agent.reply(agent.expect("interrupt"))
    assert agent.expect("stop_task")["task_id"] == "server"


def test_archiving_stops_the_turn_and_ends_the_provider_without_an_error(chat, agent):
    chat.hold()
    chat.send("second")
    chat.archive()
    agent.expect("interrupt")
    agent.end_turn()
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures, chat.starts) == (["stopped"], [], 1)
    assert (chat.states, agent.received) == (["delivered", "rejected"], ["first"])
