"""OpenCode asks for nothing by itself, so these hold only through what Orca tells it."""

import json

import pytest

from tests.support.agents import OPENCODE
from tests.support.model_script import Text, ToolUse, steps


@pytest.fixture
def agent():
    return OPENCODE


def test_no_subagent_is_offered_since_none_could_ask(desk, chat, model):
    task = {"description": "Touch it", "prompt": "touch", "subagent_type": "general"}
    model.script = steps(ToolUse("task", task), Text("Done"))
    assert desk.finish(chat, "delegate") == "completed"
    offered = {tool["function"]["name"] for tool in model.requests[0].body["tools"]}
    assert offered & {"task", "bash"} == {"bash"}
    assert {request.last_user_text for request in model.requests} == {"delegate"}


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


@pytest.mark.parametrize("mode", ["ask", "plan"])
def test_the_repositorys_settings_do_not_loosen_the_mode(desk, agent, model, mode):
    loose = {"permission": {"bash": "allow", "*": "allow"}}
    settings = loose | {"agent": {"build": loose, "plan": loose}}
    (desk.folder / "opencode.json").write_text(json.dumps(settings))
    model.script = steps(agent.run("touch made"), Text("Done"))
    chat = desk.new_chat(permission_mode=mode)
    chat.send("touch it")
    desk.answer(chat, "deny")
    desk.finish(chat)
    assert not (desk.folder / "made").exists()
