"""OpenCode asks for nothing by itself, so these hold only through what Orca tells it."""

import pytest

from tests.support.agents import OPENCODE
from tests.support.model_script import Text, ToolUse, steps


@pytest.fixture
def agent():
    return OPENCODE


def test_a_subagent_asks_before_it_runs_a_command(desk, chat, agent, model):
    task = {"description": "Touch it", "prompt": "touch", "subagent_type": "general"}
    delegate = steps(ToolUse("task", task), Text("Done"))
    work = steps(agent.run("touch made"), Text("Touched"))
    model.script = lambda asked: (work if asked.last_user_text == "touch" else delegate)(asked)
    chat.send("delegate")
    assert desk.request(chat).item.data["subject"] == "touch made"
    assert not (desk.folder / "made").exists()
    desk.answer(chat, "allow")
    assert desk.finish(chat) == "completed"
    assert (desk.folder / "made").exists()
    delegation = chat.items("tool")[0]
    assert (delegation.data["tool"], delegation.state) == ("agent", "done")


def test_always_is_for_one_command_and_full_access_for_all(desk, chat, agent, model):
    commands = ["echo 1 >> log", "echo 1 >> log", "echo 2 >> log", "echo 3 >> log"]
    model.script = steps(*map(agent.run, commands), Text("Done"))
    chat.send("count")
    desk.answer(chat, "allow_always")
    assert desk.request(chat).item.data["subject"] == "echo 2 >> log"
    chat.choose(permission_mode="full")
    chat.wait_until_looked_at()
    desk.answer(chat, "allow")
    assert desk.finish(chat) == "completed"
    assert (desk.folder / "log").read_text() == "1\n1\n2\n3\n"
