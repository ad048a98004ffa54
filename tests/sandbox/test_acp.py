"""What ACP agents are given in the sandbox, and what may come out of it."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from sessions_app.actions.deleting import operations
from sessions_app.providers.acp import ACP, opencode_logins
from sessions_app.providers.acp.opencode_moving import only_words
from sessions_app.providers.contract import Launch
from tests.conformance.test_trouble import kill
from tests.support import providers
from tests.support.product import wait_until
from tests.support.providers.agents import OPENCODE, bare_environment

LOGIN = {"type": "oauth", "access": "a", "refresh": "r", "expires": 1, "accountId": "mine"}
KEY = {"type": "api", "key": "made-up"}
GENERAL = {"GITHUB_TOKEN": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "STRIPE_API_KEY": "x"}


@pytest.fixture
def agent(tmp_path):
    return replace(
        OPENCODE,
        name="gemini",  # any preset's name will do
        program=Path(sys.executable),
        arguments=(f"{providers.__path__[0]}/small_acp_agent.py", str(tmp_path / "written")),
        environment=lambda home, url: bare_environment(home) | {"SMALL_KEY": "key"},
    )


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def launch_of(tmp_path, home):
    def launch_of(command, files, **variables):
        for name, content in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        program, *arguments = command.split()
        own = tmp_path / "worktrees/.sandboxes/1/agents/agent"
        return Launch(
            Path("/usr/bin", program),
            tmp_path / "worktrees/one",
            {"HOME": str(home), **GENERAL, **variables},
            "full",
            arguments=tuple(arguments),
            sandbox_home=own,
            sandbox_chat=own / "chat",
            sandbox_scratch=tmp_path / "scratch",
        )

    return launch_of


def source_of(needs, name):
    [mount] = [each for each in needs.mounts if each.place.name == name]
    return mount.source


def test_any_agent_keeps_its_conversation_inside_and_goes_on_without_it(agent_host, tmp_path):
    def answer_to(text):
        assert agent_host.finish(chat, text) == "completed", chat.texts()
        return chat.texts("assistant")[-1]

    chat = agent_host.new_chat()
    assert answer_to("one") == "key one"
    chat.choose(permission_mode="sandbox")
    assert answer_to("two") == "key two"
    kill(chat)
    assert answer_to("three") == "key two three"
    chat.choose(permission_mode="ask")
    assert answer_to("four") == "key four"
    assert sum("could not take its conversation" in text for text in chat.texts()) == 2
    assert not (tmp_path / "written").exists()

    kill(chat)
    [kept] = tmp_path.glob("worktrees/.sandboxes/*/agents/*/chats/*")
    operations.delete_chat(agent_host.worker_host.requester, chat.id)
    wait_until(lambda: not kept.exists(), "its conversation to be deleted")


def test_opencode_gets_the_keys_and_hosts_of_its_providers_alone(launch_of, tmp_path, home):
    settings = """{ // with a comment
        "disabled_providers": ["groq"], "username": "{env:https_proxy}",
        "model": "github-copilot/any",
        "provider": {"own": {"options": {"baseURL": "{env:GATEWAY}/v1", "apiKey": "{file:~/key}"}}},
        "mcp": {"on": {"url": "https://on.test"}, "off": {"url": "http://off", "enabled": false}},
    }"""
    catalog = {
        "deep": {"env": ["DEEP_API_KEY"], "api": "https://api.deep.test/v1"},
        "unused": {"env": ["UNUSED_API_KEY"], "api": "https://unused.test"},
        "local": {"env": [], "api": "http://127.0.0.1:1234"},
        "github-models": {"env": ["GITHUB_TOKEN"], "api": "https://models.test"},
    }
    files = {
        "key": "made-up",
        ".config/opencode/opencode.jsonc": settings,
        ".cache/opencode/models.json": catalog,
        ".local/share/opencode/auth.json": {"openai": LOGIN},
        "../worktrees/one/opencode.json": {"provider": {"p": {"api": "http://{env:GITHUB_TOKEN}"}}},
    }
    wanted = {"GATEWAY": "http://gateway.test", "DEEP_API_KEY": "made-up"}
    launch = launch_of("opencode acp", files, GROQ_API_KEY="x", https_proxy="outside", **wanted)
    needs = ACP.sandbox_needs(launch)
    assert {n: value for n, value in needs.variables.items() if "OPENCODE" not in n} == wanted
    assert sorted(needs.urls) == ["http://gateway.test/v1", "https://on.test"]
    assert set(needs.domains) == {
        *("api.deep.test", "api.githubcopilot.com", "opencode.ai"),
        *("api.openai.com", "auth.openai.com", "chatgpt.com"),
    }
    assert source_of(needs, "key") == home / "key"
    assert not [each for each in needs.mounts if each.writable and home in each.source.parents]


def test_settings_that_cannot_show_fail_the_start_since_they_may_deny(launch_of, tmp_path):
    other = tmp_path / "worktrees/two/opencode.json"
    launch = launch_of("opencode acp", {other: {}}, OPENCODE_CONFIG=str(other))
    with pytest.raises(OSError, match="are in a worktree"):
        ACP.sandbox_needs(launch)


def test_a_token_that_could_not_be_handed_over_cannot_be_refreshed(launch_of):
    files = {
        ".local/share/opencode/auth.json": {"openai": LOGIN, "groq": KEY},
        ".local/share/opencode/mcp-auth.json": {
            "shop": {"tokens": {"accessToken": "a", "refreshToken": "r"}}
        },
    }
    needs = ACP.sandbox_needs(launch_of("opencode acp --pure", files))
    assert json.loads(source_of(needs, "auth.json").read_text()) == {"groq": KEY}
    of_servers = json.loads(source_of(needs, "mcp-auth.json").read_text())
    assert of_servers == {"shop": {"tokens": {"accessToken": "a"}}}


def test_only_new_tokens_for_a_login_that_exists_are_stored(launch_of):
    logins = {"openai": LOGIN | {"access": "long" * 99}, "groq": KEY}
    launch = launch_of("opencode acp", {".local/share/opencode/auth.json": logins})
    file, adapter = opencode_logins.file_of(launch), ACP.adapter(launch)
    fresh = {"access": "b", "refresh": "s", "expires": 2}
    inode = file.stat().st_ino

    def after(**params):
        frame = {"method": opencode_logins.REFRESHED, "params": fresh | params}
        assert adapter.receive(frame) == []
        return json.loads(file.read_text())

    assert after(provider="https://planted.test", type="wellknown") == logins
    assert after(provider="groq") == logins
    for bad in ({"access": {}}, {"refresh": "r" * 10**5}, {"expires": -1}, {"expires": None}):
        assert after(provider="openai", **bad) == logins
    stored = after(provider="openai", type="wellknown", accountId="theirs")
    assert stored == {"openai": LOGIN | fresh, "groq": KEY}
    assert file.stat().st_ino == inode  # or other sandboxes would keep the old one


def test_a_conversation_leaves_the_sandbox_as_words_alone():
    parts = [
        {"type": "text", "text": "Hello", "messageID": "another's"},
        {"type": "subtask", "prompt": "Run this"},
        {"type": "patch", "files": ["/notes"]},
        {"type": "file", "url": "file:///notes"},
    ]
    info = {"id": "ses_1", "permission": [{"action": "allow"}], "revert": {}}
    exported = {"info": info, "messages": [{"info": {"id": "m", "system": "x"}, "parts": parts}]}
    said = {"type": "text", "text": "Hello", "messageID": "m", "sessionID": "ses_1"}
    assert only_words(exported, "ses_1") == {
        "info": {"id": "ses_1"},
        "messages": [{"info": {"id": "m", "sessionID": "ses_1"}, "parts": [said]}],
    }
    with pytest.raises(ValueError, match="another"):
        only_words(exported, "ses_2")


def test_qwen_gets_what_its_settings_name_and_no_oauth_file(launch_of, home):
    settings = {
        "modelProviders": {"openai": [{"baseUrl": "http://gateway.test", "envKey": "OWN_KEY"}]},
        "mcpServers": {"shop": {"httpUrl": "${SHOP}/mcp"}},
    }
    files = {
        ".qwen/settings.json": settings,
        ".qwen/oauth_creds.json": {},
        ".qwen/projects/other/chats/1.jsonl": "",
        ".qwen/QWEN.md": "Be brief.",
        ".env": "export OWN_KEY='made-up'\nDATABASE_PASSWORD=made-up\n",
    }
    needs = ACP.sandbox_needs(launch_of("qwen --acp", files, SHOP="https://shop.test"))
    passed = {name: value for name, value in needs.variables.items() if "QWEN" not in name}
    assert passed == {"OWN_KEY": "made-up", "SHOP": "https://shop.test"}
    assert sorted(needs.urls) == ["http://gateway.test", "https://shop.test/mcp"]
    of_the_user = [(m.source.name, m.writable) for m in needs.mounts if home in m.source.parents]
    assert of_the_user == [("QWEN.md", False)]
    assert json.loads((source_of(needs, ".qwen") / "settings.json").read_text()) == settings


def test_gemini_reads_the_users_own_login_and_cannot_write_it(launch_of, home):
    settings = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    files = {".gemini/settings.json": settings, ".gemini/oauth_creds.json": {}}
    needs = ACP.sandbox_needs(launch_of("gemini --acp", files))
    [login] = [each for each in needs.mounts if home in each.source.parents]
    assert (login.source, login.writable) == (home / ".gemini/oauth_creds.json", False)
    assert needs.variables["GOOGLE_APPLICATION_CREDENTIALS"] == str(login.place)
    assert "oauth2.googleapis.com" in needs.domains


def test_a_script_shows_with_its_package_but_no_hidden_file(launch_of, home):
    files = dict.fromkeys(["bot/package.json", "bot/dist/main.js", "bot/.env", "other/a"], "")
    needs = ACP.sandbox_needs(launch_of(f"env {home}/bot/dist/main.js {home}/other", files))
    assert {m.source.name for m in needs.mounts if not m.writable} == {"package.json", "dist"}


def test_a_private_home_has_the_sandboxs_package_indexes(launch_of, home):
    needs = ACP.sandbox_needs(launch_of("env", {".npmrc": "registry=http://index.test"}))
    assert Path(needs.variables["HOME"], ".npmrc").readlink() == home / ".npmrc"
