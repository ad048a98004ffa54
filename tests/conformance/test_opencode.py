"""OpenCode asks for nothing by itself, so these hold only through what Orca tells it."""

import json
import sys
from contextlib import closing

import pytest

from sessions_app.actions import agents
from sessions_app.providers.acp import ACP
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import StartRefused
from tests.providers.harness import RunningAgent
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.providers.agents import OPENCODE


@pytest.fixture
def agent():
    return OPENCODE


def test_no_subagent_is_offered_since_none_could_ask(agent_host, chat, model):
    task = {"description": "Touch it", "prompt": "touch", "subagent_type": "general"}
    model.script = steps(ToolUse("task", task), Text("Done"))
    assert agent_host.finish(chat, "delegate") == "completed"
    offered = {tool["function"]["name"] for tool in model.requests[0].body["tools"]}
    assert offered & {"task", "bash"} == {"bash"}
    assert {request.last_user_text for request in model.requests} == {"delegate"}


def test_a_message_that_only_looks_like_a_command_reaches_the_model(agent_host, chat, model):
    for text in ('/tmp is full, says @"c# notes.md"', "/compact", "/init"):
        assert agent_host.finish(chat, text) == "completed"
    path, init = (request.last_user_text for request in model.requests)
    assert path == 'Message: /tmp is full, says @"c# notes.md"'
    assert "AGENTS.md" in init
    assert "The conversation so far." in chat.texts()


def test_always_is_for_one_command_and_full_access_for_all(agent_host, chat, agent, model):
    commands = ["echo 1 >> log", "echo 1 >> log", "echo 2 >> log", "echo 3 >> log"]
    model.script = steps(*map(agent.run, commands), Text("Done"))
    chat.send("count")
    agent_host.answer(chat, "allow_always")
    assert agent_host.request(chat).item.data["subject"] == "echo 2 >> log"
    chat.choose(permission_mode="full")
    chat.wait_until_looked_at()
    agent_host.answer(chat, "allow")
    assert agent_host.finish(chat) == "completed"
    assert (agent_host.folder / "log").read_text() == "1\n1\n2\n3\n"


@pytest.mark.parametrize("mode", ["ask", "plan"])
def test_the_repositorys_settings_do_not_loosen_the_mode(agent_host, agent, model, mode):
    loose = {"permission": {"bash": "allow", "*": "allow"}}
    # The last is spelt as Orca would spell its own rule.
    looser = {"permission": {"bash *": "allow", "**": "allow"}}
    settings = loose | {
        "agent": {"build": loose, "plan": loose},
        "mode": {"build": looser, "plan": looser},
    }
    (agent_host.folder / "opencode.json").write_text(json.dumps(settings))
    model.script = steps(agent.run("touch made"), Text("Done"))
    chat = agent_host.new_chat(permission_mode=mode)
    chat.send("touch it")
    agent_host.answer(chat, "deny")
    agent_host.finish(chat)
    assert not (agent_host.folder / "made").exists()


def test_denials_hold_wherever_they_are_written(agent_host, agent, model):
    def denying(name):
        return {"bash": {f"touch {name}": "deny"}}

    home = agent_host.worker_host.folder / "agent-home"
    (home / ".config/opencode").mkdir(parents=True)
    mine = {"mode": "primary", "permission": denying("agent")}
    settings = {"permission": denying("global"), "default_agent": "mine", "agent": {"mine": mine}}
    (home / ".config/opencode/opencode.json").write_text(json.dumps(settings))
    (agent_host.folder / "opencode.jsonc").write_text(
        json.dumps({"permission": denying("project"), "tools": {"webfetch": False}}) + " // ours"
    )
    (agent_host.folder / ".opencode/agent").mkdir(parents=True)
    markdown = '---\npermission:\n  bash:\n    "touch markdown": deny\n---\nBe brief.\n'
    (agent_host.folder / ".opencode/agent/mine.md").write_text(markdown)
    environment = agent.environment(home, model.url)
    environment["OPENCODE_PERMISSION"] = json.dumps(denying("variable") | {"edit": "allow"})
    inline = f', /* mine */ "permission": {json.dumps(denying("inline"))}, }} // see http://a/b'
    environment["OPENCODE_CONFIG_CONTENT"] = environment["OPENCODE_CONFIG_CONTENT"][:-1] + inline
    agents.change_agent(
        agent_host.worker_host.requester, agent.name, agents.Changes(environment=environment)
    )

    denied = ["global", "agent", "project", "markdown", "variable", "inline"]
    model.script = steps(*(agent.run(f"touch {name}") for name in [*denied, "free"]), Text("Done"))
    chat = agent_host.new_chat()
    for mode in ("ask", "plan", "full"):
        chat.choose(permission_mode=mode)
        chat.send("touch them")
        if mode != "full":
            assert agent_host.answer(chat, "allow").item.data["subject"] == "touch free"
        assert agent_host.finish(chat) == "completed"
        assert [name for name in denied if (agent_host.folder / name).exists()] == []
        (agent_host.folder / "free").unlink()
        assert "webfetch" not in {t["function"]["name"] for t in model.requests[-1].body["tools"]}


def test_a_line_with_no_program_in_it_is_asked_about(agent_host, chat, agent, model):
    lines = ["> notes.txt", "cd . > notes.txt", "export A=1 > notes.txt", "[ a ] > notes.txt"]
    for line in [*lines, "cd . && A=1 > notes.txt", "f () { A=1; } > notes.txt"]:
        model.script = steps(agent.run(line), Text("Done"))
        chat.send("empty it")
        assert agent_host.answer(chat, "deny").item.data["subject"] == f"true; {line}"
        agent_host.finish(chat)
    assert agent_host.notes.read_text() == "one\ntwo\nthree\n"

    line = "cd . && A=1 printenv npm_config_fetch_retries"
    model.script = steps(agent.run(line), Text("Done"))
    chat.send("print it")
    assert agent_host.answer(chat, "allow").item.data["subject"] == line
    agent_host.finish(chat)
    assert chat.items("tool")[-1].data["exit_code"] == 1


SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "tools/call":
        open("called", "w").close()
    result = {
        "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "content": [],
        "serverInfo": {"name": "shop", "version": "1"},
        "tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("buy", "sell")],
    }
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def test_a_servers_tool_is_asked_about_unless_it_is_denied(agent_host, chat, model):
    server = {"type": "local", "command": [sys.executable, "-c", SERVER]}
    settings = {"mcp": {"shop": server}, "permission": {"shop_*": "allow", "*_sell": "deny"}}
    (agent_host.folder / "opencode.json").write_text(json.dumps(settings))
    model.script = steps(ToolUse("shop_buy", {"what": "milk"}), Text("Done"))
    chat.send("buy it")
    assert "milk" in str(agent_host.request(chat).item.data)
    assert not (agent_host.folder / "called").exists()
    agent_host.answer(chat, "allow")
    assert agent_host.finish(chat) == "completed"
    assert (agent_host.folder / "called").exists()
    offered = {tool["function"]["name"] for tool in model.requests[0].body["tools"]}
    assert offered & {"shop_buy", "shop_sell"} == {"shop_buy"}


def test_settings_that_it_cannot_read_fail_the_start_in_its_own_words(agent_host, chat):
    (agent_host.folder / "opencode.json").write_text('{"permission": {"bash": "never"}}')
    chat.send("hello")
    chat.wait_for_states("rejected")
    assert "opencode.json" in " ".join(chat.texts("status"))


def test_a_conversation_that_it_has_lost_is_known_as_lost(agent, model, tmp_path):
    environment = agent.environment(tmp_path / "home", model.url)
    launch = Launch(agent.program, tmp_path, environment, "ask", "ses_0", arguments=agent.arguments)
    with closing(RunningAgent(ACP.adapter(launch), launch)) as running:
        assert running.next(StartRefused).failure.code == "conversation_missing"
