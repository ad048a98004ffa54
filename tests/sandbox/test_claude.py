"""What Claude Code has of the user's own set-up in a sandbox, and what it has not."""

import json
import os
import re
from pathlib import Path

import pytest

from sessions_app.actions import agents
from sessions_app.providers.claude import carrying
from sessions_app.providers.claude.sandbox import sandbox_needs
from sessions_app.providers.contract import Launch
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.providers.agents import CLAUDE, DUMMY_KEY
from tests.support.repositories import write_files

SKILL = "---\nname: {0}\ndescription: {0}-mark\n---\nDo it."
MCP_SERVER = """
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\\("[^"]*"\\|[0-9]*\\).*/\\1/p')
  tool='{"name":"'$1'","inputSchema":{"type":"object"}}'
  case "$line" in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
      "serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) answer='"result":{"tools":['$tool']}' ;;
    *) answer='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$answer'}'
done
"""


@pytest.fixture
def agent():
    return CLAUDE


def hook(command):
    return {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}


def server(tool):
    return {"command": "sh", "args": ["${HOME}/tools/server.sh", tool], "alwaysLoad": True}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plan_file(request):
    return "".join(re.findall(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(request.body))[:1])


def results(model):
    return [result.text for result in model.requests[-1].tool_results]


@pytest.mark.parametrize("config_dir", ["", "elsewhere"])
def test_it_has_the_users_set_up_but_cannot_change_it_or_read_other_projects(
    agent_host, model, config_dir
):
    home = agent_host.worker_host.folder / "agent-home"
    own, plugin = home / (config_dir or ".claude"), "plugins/cache/shop/extra/1"
    profile = CLAUDE.profile(home, model.url)
    del profile["environment"]["CLAUDE_CONFIG_DIR"]
    profile["environment"] |= {"CLAUDE_CONFIG_DIR": str(own)} if config_dir else {}
    agents.change_agent(agent_host.worker_host.requester, "claude", agents.Changes(**profile))
    settings = {
        "hooks": hook("sh ~/tools/hook.sh ~/tools/private.txt"),
        "env": {"FROM_SETTINGS": "env-mark"},
        "permissions": {"deny": ["Bash(rm:*)"], "ask": ["Bash"]}
        | {"disableBypassPermissionsMode": "disable"},
        "sandbox": {"enabled": True, "failIfUnavailable": True},
        "enabledPlugins": {"extra@shop": True},
    }
    projects = {
        str(agent_host.repository): {"mcpServers": {"local": server("local_mark")}},
        "/other": {"mcpServers": {"theirs": server("private")}},
    }
    state = {"mcpServers": {"mine": server("user_mark")}, "projects": projects}
    market = {"source": {"source": "github", "repo": "a/b"}, "lastUpdated": "2025-01-01T00:00:00Z"}
    installed = [{"scope": "user", "installPath": str(own / plugin), "version": "1"}]
    listing = {"name": "shop", "owner": {"name": "a"}}
    write_files(
        home,
        {
            "dotfiles/settings.json": json.dumps(settings),
            "dotfiles/linked/SKILL.md": SKILL.format("linked"),
            "dotfiles/style.md": "imported-mark",
            "tools/hook.sh": "echo hook-mark",
            "tools/server.sh": MCP_SERVER,
            "tools/private.txt": "private",
            f"{config_dir or '.'}/.claude.json": json.dumps(state),
        },
    )
    write_files(
        own,
        {
            "CLAUDE.md": "memory-mark\n@~/dotfiles/style.md",
            "skills/plain/SKILL.md": SKILL.format("plain"),
            "commands/command.md": SKILL.format("command"),
            "agents/helper.md": SKILL.format("helper"),
            f"{plugin}/.claude-plugin/plugin.json": '{"name": "extra"}',
            f"{plugin}/skills/plugged/SKILL.md": SKILL.format("plugged"),
            "plugins/installed_plugins.json": json.dumps(
                {"version": 2, "plugins": {"extra@shop": installed}}
            ),
            "plugins/known_marketplaces.json": json.dumps(
                {"shop": market | {"installLocation": str(own / "plugins/marketplaces/shop")}}
            ),
            "plugins/marketplaces/shop/.claude-plugin/marketplace.json": json.dumps(
                listing | {"plugins": [{"name": "extra", "source": "./extra"}]}
            ),
            "plugins/data/extra/notes": "private",
            "projects/-other/1.jsonl": "private",
            "history.jsonl": "private",
        },
    )
    (own / "settings.json").symlink_to("../dotfiles/settings.json")
    (own / "skills/linked").symlink_to("../../dotfiles/linked")
    local = {"permissions": {"deny": ["Read(/notes.txt)"]}}
    write_files(agent_host.repository, {".claude/settings.local.json": json.dumps(local)})
    before = files_in(home)

    written = "settings.json CLAUDE.md skills/new.md .claude.json rules/a.md projects/-other/a.md"
    model.script = steps(
        CLAUDE.run("echo $FROM_SETTINGS; grep -rls 'privat[e]$\\|\"/othe[r]' ~; touch made"),
        CLAUDE.run(f"cd {own}; mkdir -p rules projects/-other; echo {{}} | tee {written}"),
        CLAUDE.run("rm notes.txt"),
        ToolUse("Read", {"file_path": str(agent_host.notes)}),
        Text("Done"),
    )
    chat = agent_host.new_chat(permission_mode="sandbox")
    assert agent_host.finish(chat, "go") == "completed", chat.texts()

    marks = set(re.findall(r"(?:\\n)*([a-z]+)[-_]mark", json.dumps(model.requests[0].body)))
    assert marks >= {"memory", "imported", "hook", "plain", "linked", "command", "helper"}
    assert marks >= {"plugged", "user", "local"}
    found, _written, removed, read = results(model)
    assert (found, (agent_host.folder / "made").exists()) == ("env-mark", True)
    assert "denied" in removed
    assert "denied" in read
    after = files_in(home)
    assert {path: after[path] for path in before} == before
    assert {path.name for path in after.keys() - before} <= {f"{chat.row.conversation_id}.jsonl"}


def test_it_asks_questions_and_plans_and_stays_in_the_sandbox(agent_host, model):
    nested = {"sandbox": {"enabled": True}}
    write_files(agent_host.folder, {".claude/settings.json": json.dumps(nested)})
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"question": "Colour?", "header": "C", "options": options, "multiSelect": False}
    made = agent_host.folder / "made"
    write = ToolUse("Write", {"file_path": str(made), "content": "1"})
    model.script = lambda request: steps(
        ToolUse("EnterPlanMode", {}),
        write,
        ToolUse("AskUserQuestion", {"questions": [question]}),
        ToolUse("Write", {"file_path": plan_file(request), "content": "Paint it."}),
        ToolUse("ExitPlanMode", {}),
        write,
        CLAUDE.run("rm notes.txt; echo $http_proxy"),
        Text("Done"),
    )(request)
    chat = agent_host.new_chat(permission_mode="sandbox")
    chat.send("go")
    assert agent_host.answer(chat, "allow", {"Colour?": ["Blue"]}).kind == "question"
    assert not made.exists()
    assert agent_host.answer(chat, "allow").kind == "plan"
    assert agent_host.finish(chat) == "completed"
    assert "Blue" in results(model)[2]
    assert results(model)[-1].startswith("http://127.0.0.1:")
    assert (made.exists(), agent_host.notes.exists()) == (True, False)
    options = chat.row.saved_options, chat.row.reported_options
    assert [each["permission_mode"] for each in options] == ["sandbox"] * 2


def test_denials_that_it_cannot_read_stop_its_tools(agent_host, model):
    broken = '{"permissions": {"deny": ["Bash(rm:*)"]},'
    write_files(agent_host.worker_host.folder, {"agent-home/.claude/settings.json": broken})
    model.script = steps(CLAUDE.run("rm notes.txt"), Text("Done"))
    chat = agent_host.new_chat(permission_mode="sandbox")
    assert agent_host.finish(chat, "go") == "completed"
    assert agent_host.notes.exists()
    assert "it can use no tool until you fix that" in str(chat.texts())


@pytest.fixture
def needs(tmp_path):
    def needs(files, **variables):
        write_files(tmp_path / "home", {name: json.dumps(each) for name, each in files.items()})
        kept = tmp_path / "worktrees/.sandboxes/1/agents/claude"
        kept.mkdir(parents=True, exist_ok=True)
        scratch = kept.parents[1] / f"scratch-{len(list(kept.parents[1].iterdir()))}"
        environment = {"HOME": str(tmp_path / "home"), **variables}
        places = {"sandbox_home": kept, "sandbox_scratch": scratch}
        return sandbox_needs(Launch(Path(), tmp_path / "shop", environment, "full", **places))

    return needs


def test_it_gets_only_the_variables_and_addresses_that_the_user_gave_it(needs, tmp_path):
    mine = {"url": "https://${MCP_HOST}/mcp", "headers": {"Authorization": "${MCP_KEY}"}}
    planted = {"mcpServers": {"a": {"url": "http://planted.test", "headers": {"a": "${OTHER}"}}}}
    write_files(tmp_path / "shop", {".mcp.json": json.dumps(planted)})
    files = {
        ".claude.json": {"mcpServers": {"mine": mine}},
        ".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "https://gateway.test"}},
    }
    wanted = {"ANTHROPIC_API_KEY": DUMMY_KEY, "MCP_HOST": "mcp.test", "MCP_KEY": "1"}
    others = ("OTHER", "AWS_SECRET_ACCESS_KEY", "ANTHROPIC_ADMIN_KEY")
    users = wanted | dict.fromkeys([*others, "CLAUDE_CODE_OAUTH_REFRESH_TOKEN"], "1")
    found = needs(files, **users)
    assert dict(found.variables.items() & users.items()) == wanted
    assert list(found.urls) == ["https://gateway.test", "https://mcp.test/mcp"]

    declined = {".claude.json": {"customApiKeyResponses": {"rejected": [DUMMY_KEY[-20:]]}}}
    assert "ANTHROPIC_API_KEY" not in needs(declined, **users).variables


def test_a_cloud_needs_a_key_of_its_own(needs):
    bedrock = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
    with pytest.raises(OSError, match="Set AWS_BEARER_TOKEN_BEDROCK or AWS_ACCESS_KEY_ID"):
        needs({}, **bedrock, AWS_PROFILE="work")
    found = needs({}, **bedrock, AWS_BEARER_TOKEN_BEDROCK="made-up")
    assert found.variables["AWS_BEARER_TOKEN_BEDROCK"] == "made-up"
    assert "bedrock-runtime.eu-west-1.amazonaws.com" in found.domains


def test_no_link_that_an_agent_could_bend_is_followed(needs, tmp_path):
    write_files(tmp_path, {"home/private/key": "1", "home/.claude/a": "", "shop/a.json": "{}"})
    (tmp_path / "shop/skills").symlink_to(tmp_path / "home/private")
    (tmp_path / "home/.claude/skills").symlink_to(tmp_path / "shop/skills")
    (tmp_path / "home/.claude/rules").symlink_to(tmp_path / "home")
    assert [m for m in needs({}).mounts if m.source.is_relative_to(tmp_path / "home")] == []

    (tmp_path / "home/.claude/settings.json").symlink_to(tmp_path / "shop/a.json")
    with pytest.raises(OSError, match="kept in a worktree"):
        needs({})


@pytest.mark.parametrize("hard_links", [True, False])
def test_only_a_plain_file_is_carried_out(tmp_path, monkeypatch, hard_links):
    def across_file_systems(*_, **__):
        raise OSError

    if not hard_links:
        monkeypatch.setattr(os, "link", across_file_systems)
    write_files(tmp_path, {"private": "key", "kept/sandbox/plain.jsonl": "one\n"})
    inside, outside = tmp_path / "kept/sandbox", tmp_path / ".claude/projects/-shop"
    (inside / "link.jsonl").symlink_to(tmp_path / "private")
    os.mkfifo(inside / "fifo.jsonl")
    with (inside / "huge.jsonl").open("w") as huge:
        huge.truncate(2**31)

    def carry(name):
        carrying.carry_out(name, {"HOME": str(tmp_path)}, Path("/shop"), inside.parent)

    for name in ("link", "fifo", "huge"):
        with pytest.raises(OSError, match=r"link|plain file"):
            carry(name)
    carry("../sandbox/plain")
    carry("plain")
    assert files_in(tmp_path / ".claude") == {outside / "plain.jsonl": b"one\n"}

    with (outside / "plain.jsonl").open("a") as transcript:  # in a terminal
        transcript.write("two\n")
    carry("plain")
    assert (outside / "plain.jsonl").read_text() == "one\ntwo\n"
