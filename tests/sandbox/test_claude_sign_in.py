"""Claude stays signed in inside a sandbox and outside it, with made-up tokens."""

import json

import pytest

from sessions_app.actions import agents
from tests.support.model_api.model_script import Text, echo, steps
from tests.support.model_api.subscription import Subscription
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import write_files


@pytest.fixture
def agent():
    return CLAUDE


@pytest.fixture
def model(tmp_path):
    with Subscription(tmp_path) as model:
        yield model


@pytest.fixture
def home(agent_host, model):
    home = agent_host.worker_host.folder / "agent-home"
    profile = CLAUDE.profile(home, model.url, signed_in=False)
    profile["environment"] |= model.variables
    del profile["environment"]["CLAUDE_CODE_MAX_RETRIES"]
    agents.change_agent(agent_host.worker_host.requester, "claude", agents.Changes(**profile))
    return home


def test_chats_inside_and_outside_go_through_an_expiry_together(agent_host, model, home):
    credentials = home / ".claude/.credentials.json"
    first, second, outside = chats = [
        agent_host.new_chat(permission_mode=mode) for mode in ("sandbox", "sandbox", "ask")
    ]
    agent_host.finish(first, "hello")
    assert first.failures == ["signed_out"]
    first.wait_until_at_rest()
    model.sign_in(credentials)
    first.retry(first.messages[-1].id)
    assert agent_host.finish(first) == "completed"
    assert [agent_host.finish(chat, "hello") for chat in (second, outside)] == ["completed"] * 2

    model.expire(credentials)
    for chat in chats:
        chat.send("all at once")
    assert [agent_host.finish(chat) for chat in chats] == ["completed"] * 3
    assert (model.renewals, model.reuses) == (1, 0)

    # In mid-turn, with no Claude outside at work.
    search = "grep -rhos 'made-up-[ar][a-z]*' ~ /proc/*/environ --exclude='*.jsonl'"
    wait = f"touch begun; while grep -q {model.access} {credentials}; do sleep 0.05; done"
    model.script = steps(CLAUDE.run(f"{wait}; {search} | sort -u"), Text("Done"))
    second.send("work")
    wait_until((agent_host.folder / "begun").exists, "the command to begin")
    model.expire(credentials)
    assert agent_host.finish(second) == "completed"
    assert model.requests[-1].tool_results[0].text == "made-up-access"

    model.script = echo
    assert [agent_host.finish(chat, "again") for chat in chats] == ["completed"] * 3
    assert (model.renewals, model.reuses) == (2, 0)
    assert "/usage" not in str([request.user_texts for request in model.requests])
    assert json.loads(credentials.read_text())["claudeAiOauth"]["refreshToken"] == model.refresh


def test_the_users_key_helper_runs_outside(agent_host, model, home):
    model.issue()
    settings = json.dumps({"apiKeyHelper": "cat ~/vault/key"})
    write_files(home, {".claude/settings.json": settings, "vault/key": model.access})
    model.script = steps(CLAUDE.run("ls ~/vault"), Text("Done"))
    chat = agent_host.new_chat(permission_mode="sandbox")
    assert agent_host.finish(chat, "go") == "completed", chat.texts()
    assert "No such file" in model.requests[-1].tool_results[0].text
