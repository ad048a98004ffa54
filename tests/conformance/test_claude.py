"""What is particular to Claude Code."""

import os
import shutil

import pytest

from sessions_app.actions.provider.leases import outdate_providers
from sessions_app.models import Chat
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE


@pytest.fixture
def agent():
    return CLAUDE


@pytest.mark.skipif(os.geteuid() != 0, reason="It refuses only root.")
def test_full_access_as_root_is_refused_in_our_words_and_another_mode_works(agent_host):
    chat = agent_host.new_chat(permission_mode="full")
    message = chat.send("hello")
    chat.wait_for(status="error")
    assert "It refuses Full access when it runs as root." in chat.shown["error"]["message"]
    chat.choose(permission_mode="edits")
    chat.retry(message)
    assert agent_host.finish(chat) == "completed"


def transcripts(agent_host):
    return list((agent_host.worker_host.folder / "agent-home/.claude/projects").glob("*/*.jsonl"))


def clean_up_a_month_later(agent_host):
    """As the user's own Claude does, in a terminal."""
    home = agent_host.worker_host.folder / "agent-home/.claude"
    wait_until(lambda: list(home.glob("orca-web/*/*.jsonl")), "the conversation to be kept")
    shutil.rmtree(home / "projects")


def release(agent_host, chat):
    outdate_providers(Chat.objects.filter(id=chat.id))
    wait_until(lambda: chat.row.lease.released, "the agent to end")


def test_a_chat_goes_on_after_claudes_clean_up(agent_host, chat):
    agent_host.finish(chat, "first")
    release(agent_host, chat)
    clean_up_a_month_later(agent_host)
    agent_host.assert_goes_on(chat, "first")


def test_a_chat_keeps_every_turn_if_the_clean_up_comes_while_its_agent_runs(agent_host, chat):
    agent_host.finish(chat, "first")
    wait_until(
        lambda: '"assistant"' in transcripts(agent_host)[0].read_text(), "the answer to be saved"
    )
    clean_up_a_month_later(agent_host)
    agent_host.finish(chat, "second")
    release(agent_host, chat)
    agent_host.assert_goes_on(chat, "first", "second")


def test_a_worker_keeps_the_conversations_that_it_finds_at_its_start(agent_host, chat):
    agent_host.finish(chat, "first")
    release(agent_host, chat)
    shutil.rmtree(agent_host.worker_host.folder / "agent-home/.claude/orca-web")
    agent_host.worker_host.start_worker()
    clean_up_a_month_later(agent_host)
    agent_host.assert_goes_on(chat, "first")
