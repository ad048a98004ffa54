import pytest

from sessions_app.actions import agents
from sessions_app.models import Item
from sessions_app.processes import first_starts
from sessions_app.providers.registry import PRESETS
from tests.runtime.interference import wait_for_sweeps

SECRET = "a-secret-that-has-no-shape"


@pytest.fixture
def chat(worker_host, worker):
    changes = agents.Changes("Work", arguments=["--mine"], environment={"GATEWAY_KEY": SECRET})
    agents.add_agent(worker_host.requester, "claude", changes)
    return worker_host.new_chat(agent="work")


def test_a_secret_reaches_the_agent_and_nothing_that_is_stored_or_logged(chat, caplog):
    agent = chat.begin_turn()
    assert agent.environment["GATEWAY_KEY"] == SECRET
    assert "--mine" in agent.arguments
    assert SECRET not in str(agent.arguments)

    agent.finish_tool(agent.start_tool(f"env | grep {SECRET}"), f"GATEWAY_KEY={SECRET}")
    agent.say_text(f"It is {SECRET}.")
    agent.begin_text(f"Again: {SECRET[:9]}")
    agent.stream(f"{SECRET[9:]}, and")
    agent.complain(f"The gateway refused {SECRET}")
    agent.exit()
    chat.wait_for(status="error")
    assert "Work exited unexpectedly: The gateway refused [hidden]" in chat.texts("status")[0]
    assert SECRET not in str(list(Item.objects.values())) + caplog.text


def test_a_changed_profile_applies_once_the_turn_is_over(worker_host, chat, puppets):
    old = chat.begin_turn()
    chat.send("second")
    agents.change_agent(
        worker_host.requester, "work", agents.Changes(environment={"GATEWAY_KEY": "new"})
    )
    chat.wait_until_seen(old)
    old.end_turn()

    new = puppets.next().ready().answer()
    chat.wait_for_turns("completed", "completed")
    assert (new.environment["GATEWAY_KEY"], new.resumed) == ("new", old.conversation)
    assert (old.received, new.received) == (["first"], ["second"])


def test_the_chat_of_a_removed_profile_says_how_to_go_on(worker_host, chat):
    agents.remove_agent(worker_host.requester, "work")
    chat.send("hello")
    chat.wait_for_states("rejected")
    assert "no agent named “work” any more. Add it again" in chat.messages[0].cause


def test_a_start_that_waits_for_the_agents_first_can_be_stopped(worker_host, worker):
    chat = worker_host.new_chat(agent="gemini")
    assert first_starts.may_begin(PRESETS["gemini"], worker_host)
    try:
        chat.send("hello")
        chat.wait_for(fence=1)
        wait_for_sweeps()
        assert chat.states == ["queued"]
        chat.stop()
        chat.wait_until_at_rest()
    finally:
        first_starts.end(PRESETS["gemini"], worker_host, ready=False)
    assert (chat.states, chat.failures) == (["withdrawn"], [])
