"""What Claude says about itself: its warnings, its account, and every frame that it may send."""

import json
import re
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from sessions_app.providers.claude import frames
from sessions_app.providers.events import BackgroundTasks, Command, Notice, Ready, TurnEnded
from tests.providers.test_claude_permissions import save
from tests.providers.test_claude_translation import adapter, feed  # noqa: F401
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.providers.agents import DUMMY_KEY, NPM_PACKAGES

SDK = NPM_PACKAGES.with_name("claude-sdk") / "node_modules/@anthropic-ai/claude-agent-sdk"
UNDECLARED = {"command_lifecycle", "model_fallback"}  # which the program sends all the same
SUBSCRIPTION = {
    "accessToken": "dummy",
    "expiresAt": 4e12,
    "scopes": ["user:inference", "user:profile"],
    "subscriptionType": "max",
}
ASKING_SERVER = """
import json, sys

def say(**frame):
    print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)

for frame in map(json.loads, sys.stdin):
    match frame:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"serverInfo": {"name": "board", "version": "1"}, "capabilities": {"tools": {}}}
            say(id=frame["id"], result={"protocolVersion": version, **about})
        case {"method": "tools/list"}:
            tool = {"name": "ask", "inputSchema": {"type": "object"}}
            say(id=frame["id"], result={"tools": [tool]})
        case {"method": "tools/call", "id": call}:
            say(id="form", method="elicitation/create", params=frame["params"]["arguments"])
        case {"id": "form"}:
            say(id=call, result={"content": [{"type": "text", "text": json.dumps(frame)}]})
        case {"id": unknown}:
            say(id=unknown, error={"code": -32601, "message": "No"})
"""


def declared(name, types):
    """The names of the frames that a type stands for."""
    body = re.search(rf"declare type {name} = (\{{.*?\n\}}|[^;]*)", types, re.S)[1]
    if not body.startswith("{"):
        members = re.findall(r"\bSDK\w+", body)
        return {frame for member in members for frame in declared(member, types)}
    tags = dict(re.findall(r"^    (type|subtype): '(\w+)'", body, re.M))
    return {tags["subtype"] if tags.get("type", "system") == "system" else tags["type"]}


def test_the_sdks_types_are_those_of_the_pinned_program():
    version = distribution("claude-agent-sdk").locate_file("claude_agent_sdk/_cli_version.py")
    described = json.loads((SDK / "package.json").read_text())["claudeCodeVersion"]
    assert f'"{described}"' in version.read_text()


def test_every_declared_frame_has_been_decided_on():
    types = re.sub(r"/\*.*?\*/", "", (SDK / "sdk.d.ts").read_text(), flags=re.S)
    every = declared("StdoutMessage", types) | declared("SDKControlRequestInner", types)
    decided = [frames.TRANSLATED, frames.NEWS, frames.QUIET, frames.REFUSED, frames.OURS_TO_ASK]
    assert sorted(name for group in decided for name in group) == sorted(every | UNDECLARED)


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


NEWS = [
    (system("model_refusal_fallback", content="Switched to Sonnet"), "Switched to Sonnet", True),
    (system("model_refusal_no_fallback", content="It refused"), "It refused", True),
    (system("model_fallback", content="Opus is busy"), "Opus is busy", True),
    (system("informational", content="A tip", level="info"), "A tip", False),
    (system("local_command_output", content="\x1b[1mUsage\x1b[0m"), "Usage", False),
    (system("notification", key="k", text="Sign in again", priority="high"), "Sign in again", True),
    (system("notification", key="k", text="Updated", priority="low"), "Updated", False),
    (system("plugin_install", status="failed", name="shop", error="404"), "shop were not", True),
    (system("session_writes_lost", error_code="ENOSPC"), "disk is full", True),
    (system("hook_response", hook_name="Stop", outcome="error", exit_code=2), "objected", True),
    (system("api_retry", attempt=1, max_retries=2, retry_delay_ms=1), "Retry 1 of 2", True),
    ({"type": "auth_status", "output": [], "error": "Expired"}, "Expired", True),
    (
        {
            "type": "rate_limit_event",
            "rate_limit_info": {"status": "rejected", "isUsingOverage": True},
        },
        "Claude goes on with extra usage, which is billed",
        True,
    ),
]


@pytest.mark.parametrize(("frame", "words", "warning"), NEWS)
def test_news_becomes_a_notice(adapter, frame, words, warning):  # noqa: F811
    (notice,) = feed(adapter, frame)
    assert (words in notice.text, notice.warning) == (True, warning)
    assert not re.search("\x1b|Reached", notice.text)


def test_each_kind_of_news_is_tried():
    assert {frame.get("subtype", frame["type"]) for frame, *_ in NEWS} == frames.NEWS


def test_an_approval_keeps_claudes_cautions(adapter):  # noqa: F811
    rule = {"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash"}]}
    request = {
        "subtype": "can_use_tool",
        "tool_name": "Bash",
        "input": {"command": "rm -r ~"},
        "permission_suggestions": [rule],
        "decision_reason": "\x1b[31mIt deletes your home\x1b[0m",
        "default_to_no": True,
        "suppress_always_allow_rule": True,
    }
    (opened,) = feed(adapter, {"type": "control_request", "request_id": "r", "request": request})
    assert (opened.reason, opened.risky, opened.always) == ("It deletes your home", True, "")
    (write,) = adapter.answer("r", "allow_always", {}, "")
    assert "updatedPermissions" not in write.frame["response"]["response"]


@pytest.mark.parametrize("mode", ["acceptEdits", "auto", "bypassPermissions"])
def test_a_mode_that_the_user_did_not_choose_is_taken_back(adapter, mode):  # noqa: F811
    (write,) = feed(adapter, system("status", permissionMode=mode))
    assert write.frame["request"] == {"subtype": "set_permission_mode", "mode": "default"}


def test_an_ambient_task_is_no_work(adapter):  # noqa: F811
    tasks = [{"task_id": "watcher", "ambient": True}, {"task_id": "server"}]
    assert feed(adapter, system("background_tasks_changed", tasks=tasks)) == [BackgroundTasks(1)]


def test_new_commands_are_offered(adapter):  # noqa: F811
    (ready,) = feed(adapter, system("commands_changed", commands=[{"name": "ship"}]))
    assert (ready.commands, len(ready.models)) == ((Command("ship", ""),), 2)


def test_a_broken_hook_server_and_settings_file_are_each_reported_once(start_claude, folder):
    hook = [{"hooks": [{"type": "command", "command": "echo oops >&2; exit 1"}]}]
    save(folder.parent / "home/.claude/settings.json", {"hooks": {"UserPromptSubmit": hook}})
    save(folder / ".claude/settings.json", {"model": 3})
    save(folder / ".mcp.json", {"mcpServers": {"board": {"command": "false"}}})
    claude = start_claude()
    claude.next(Ready)
    for text in ("one", "two"):
        assert claude.run_turn(text).outcome == "completed"

    warnings = {notice.key: notice.text for notice in claude.all(Notice) if notice.warning}
    for words in (
        "The hook UserPromptSubmit failed with exit code 1. oops",
        "The MCP server “board” did not start",
        "settings.json (model: Expected string, but received number).",
    ):
        assert sum(words in text for text in warnings.values()) == 1, warnings


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (
            {"requestedSchema": {"type": "object", "properties": {"a": {"type": "string"}}}},
            "to fill in a form",
        ),
        (
            {"mode": "url", "url": "https://board.example/in", "elicitationId": "1"},
            "to open https://board.example/in",
        ),
    ],
)
def test_an_mcp_servers_form_or_link_is_declined_with_a_notice(
    start_claude, model, folder, wanted, words
):
    server = {"command": sys.executable, "args": ["-c", ASKING_SERVER], "alwaysLoad": True}
    save(folder / ".mcp.json", {"mcpServers": {"board": server}})
    model.script = steps(ToolUse("mcp__board__ask", {"message": "Who?", **wanted}), Text("Done"))
    claude = start_claude(arguments=("--allowedTools=mcp__board",))
    claude.next(Ready)
    claude.send("ask")
    assert claude.next(TurnEnded).outcome == "completed"
    assert f"“board” asked you {words}: “Who?”" in claude.seen(Notice).text
    assert "decline" in model.requests[-1].tool_results[0].text


@pytest.mark.parametrize(
    ("subscribed", "declined", "payer", "warning"),
    [
        (False, False, "API key", None),
        (True, False, "API key", "not to your Claude subscription"),
        (True, True, "Claude Max", None),
        (False, True, "", "you declined that key"),
    ],
)
def test_the_chat_says_who_pays_and_uses_no_declined_key(
    start_claude, environment, subscribed, declined, payer, warning
):
    home = Path(environment["CLAUDE_CONFIG_DIR"])
    if subscribed:
        save(home / ".credentials.json", {"claudeAiOauth": SUBSCRIPTION})
    answers = {"approved": [], "rejected": [DUMMY_KEY[-20:]] if declined else ["another"]}
    save(home / ".claude.json", {"customApiKeyResponses": answers})
    claude = start_claude()
    assert claude.next(Ready).payer == payer
    assert [warning in notice.text for notice in claude.all(Notice)] == ([True] if warning else [])
