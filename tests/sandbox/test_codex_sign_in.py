"""The real Codex in the sandbox, signed in with made-up tokens and keys."""

import json

import pytest

from sessions_app.actions import agents
from tests.support.model_api.model_script import echo
from tests.support.providers.agents import CODEX
from tests.support.providers.chatgpt import ChatGpt
from tests.support.providers.codex import allow_everything, configure, home


@pytest.fixture
def agent():
    return CODEX


@pytest.fixture
def chatgpt(agent_host, model):
    with ChatGpt(model.url) as chatgpt:
        profile = CODEX.profile(home(agent_host).parent, chatgpt.url, signed_in=False)
        profile["environment"]["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{chatgpt.url}/oauth/token"
        agents.change_agent(agent_host.worker_host.requester, "codex", agents.Changes(**profile))
        configure(agent_host, f'chatgpt_base_url = "{chatgpt.url}/backend-api/"')
        yield chatgpt


def all_go_on(agent_host, *chats):
    agent_host.model.script = echo
    for chat in chats:
        chat.send("go on")
    for chat in chats:
        assert agent_host.finish(chat) == "completed", chat.texts()
        assert chat.failures == []


def test_chats_inside_and_outside_outlast_an_expiry(agent_host, chatgpt):
    chatgpt.sign_in(home(agent_host))
    outside = agent_host.new_chat()
    inside = [agent_host.new_chat(permission_mode="sandbox") for _ in range(2)]
    all_go_on(agent_host, outside)
    all_go_on(agent_host, *inside)
    assert chatgpt.refreshes == 0

    chatgpt.expire()
    all_go_on(agent_host, *inside)
    all_go_on(agent_host, outside)
    assert chatgpt.refreshes == 1
    chatgpt.expire()
    all_go_on(agent_host, outside)
    all_go_on(agent_host, *inside)
    assert chatgpt.refreshes == 2
    assert chatgpt.refresh_token in (home(agent_host) / "auth.json").read_text()

    look = CODEX.run("env; cat ~/.codex/auth.json; grep -rahosE 'refresh-[0-9a-f]{32}' ~ /tmp")
    [found], _ = allow_everything(agent_host, inside[0], look)
    assert (chatgpt.refresh_token in found, chatgpt.access_token in found) == (False, False)


def test_a_new_sign_in_is_picked_up(agent_host, chatgpt):
    # With no keyring here, this falls back on the file, but only Codex knows that.
    configure(agent_host, 'cli_auth_credentials_store = "auto"')
    chat = agent_host.new_chat(permission_mode="sandbox")

    def retried():
        chat.wait_until_at_rest()
        chat.retry(chat.messages[-1].id)
        return agent_host.finish(chat)

    assert (agent_host.finish(chat, "one"), chat.failures) == ("error", ["signed_out"])
    chatgpt.sign_in(home(agent_host))
    chatgpt.expire()  # as after days without a chat
    assert retried() == "completed", chat.texts()

    chatgpt.sign_out()
    assert agent_host.finish(chat, "two") == "failed"
    assert chat.failures[-1] == "signed_out"
    chatgpt.access_token = "made-up-key"
    (home(agent_host) / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "made-up-key"}))
    assert retried() == "completed", chat.texts()
