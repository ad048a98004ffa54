"""What every agent must survive."""

import os
import signal

import pytest

from tests.support.model_api.model_script import HttpError, Pause, Text, echo, steps
from tests.support.product import wait_until


def kill(chat):
    os.kill(chat.shown["pid"], signal.SIGKILL)
    chat.wait_until_at_rest()


def test_stop_ends_a_stream_an_approval_and_a_command(agent_host, chat, agent, model):
    model.script = steps(Text("Half", Pause(), " of it"))
    chat.send("talk")
    wait_until(lambda: chat.texts("assistant"), "the first of the answer")
    chat.stop()
    assert (agent_host.finish(chat), chat.texts("assistant")) == ("stopped", ["Half"])

    model.script = steps(Text(Pause()))
    chat.send("think")
    wait_until(lambda: chat.states[-1] != "queued", "the message to be written")
    chat.stop()
    agent_host.finish(chat)
    assert chat.states[-1] == "delivered"

    command, pipe = agent_host.endless_command()
    model.script = steps(agent.run(command))
    chat.send("ask")
    request = agent_host.request(chat)
    chat.stop()
    chat.wait_for(status="idle", stopping=False)
    request.refresh_from_db()
    assert (request.state, chat.turns[-1]) == ("interrupted", "stopped")

    chat.send("run")
    agent_host.answer(chat, "allow")
    with pipe.open() as output:
        chat.stop()
        assert output.read() == ""
    assert (agent_host.finish(chat), chat.items("tool")[-1].state) == ("stopped", "interrupted")
    agent_host.assert_goes_on(chat, "talk")
    assert (chat.starts, chat.failures) == (1, [])


def test_signed_out_says_how_to_sign_in_and_retry_then_works(agent_host, chat, agent, model):
    agent_host.configure(signed_in=False)
    model.script = lambda request: HttpError(401, "Incorrect API key provided.")
    message = chat.send("hello")
    chat.wait_for(status="error")
    assert chat.failures == ["signed_out"]
    assert f"orca-web login {agent.name}" in chat.shown["error"]["message"]
    chat.wait_until_at_rest()

    agent_host.configure()
    model.script = echo
    chat.retry(message)
    assert agent_host.finish(chat) == "completed"
    assert "\n".join(model.requests[-1].user_texts).count("hello") == 1


@pytest.mark.parametrize(("status", "code"), [(429, "rate_limited"), (503, "provider_error")])
def test_a_refusal_by_the_model_fails_the_turn_or_is_waited_out(
    agent_host, chat, agent, model, status, code
):
    model.script = lambda request: HttpError(status, "Come back later.", {"Retry-After": "1"})
    chat.send("hello")
    if agent.gives_up:
        assert (agent_host.finish(chat), chat.failures) == ("failed", [code])
    else:
        wait_until(lambda: len(model.requests) > 1, "the agent to try again")
        assert chat.shown["status"] == "working"
        chat.stop()
        assert (agent_host.finish(chat), chat.failures) == ("stopped", [])
    assert chat.states == ["delivered"]
    agent_host.assert_goes_on(chat)
    assert chat.starts == 1


def test_a_kill_while_idle_or_in_a_command_costs_no_finished_turn(agent_host, chat, agent, model):
    agent_host.finish(chat, "the word is heron")
    kill(chat)
    assert (chat.shown["status"], chat.failures) == ("idle", [])

    command, pipe = agent_host.endless_command()
    model.script = steps([Text("Starting"), agent.run(command)])
    chat.send("run")
    agent_host.answer(chat, "allow")
    with pipe.open() as output:
        kill(chat)
        assert output.read() == ""
    assert (chat.turns, chat.failures) == (["completed", "failed"], ["provider_process_exited"])
    assert (chat.texts("assistant")[-1], chat.items("tool")[-1].state) == (
        "Starting",
        "interrupted",
    )
    agent_host.assert_goes_on(chat, "the word is heron")


def test_a_kill_just_after_the_first_acknowledgement_leaves_a_chat_that_works(
    agent_host, chat, model
):
    model.script = steps(Text("Half", Pause()))
    message = chat.send("first")
    chat.wait_for_states("delivered")
    kill(chat)

    assert chat.failures == ["provider_process_exited"]
    assert chat.row.error_item.data["again"] == str(message)
    agent_host.assert_goes_on(chat)
    assert chat.states == ["delivered", "delivered"]
    assert model.requests[-1].user_texts.count("first") <= 1


def test_chats_that_start_together_in_a_fresh_home_all_work(agent_host):
    chats = [agent_host.new_chat() for _ in range(3)]
    for number, chat in enumerate(chats):
        chat.send(f"number {number}")
    for number, chat in enumerate(chats):
        assert agent_host.finish(chat) == "completed", chat.texts()
        assert chat.texts("assistant") == [f"You said: number {number}"]
