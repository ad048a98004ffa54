"""What is particular to Claude Code."""

import os
import shutil

import pytest

from sessions_app.actions.leases import outdate_providers
from sessions_app.models import Chat
from tests.support.agents import CLAUDE
from tests.support.product import wait_until


@pytest.fixture
def agent():
    return CLAUDE


@pytest.mark.skipif(os.geteuid() != 0, reason="It refuses only root.")
def test_full_access_as_root_is_refused_in_our_words_and_another_mode_works(desk):
    chat = desk.new_chat(permission_mode="full")
    message = chat.send("hello")
    chat.wait_for(status="error")
    assert "It refuses Full access when it runs as root." in chat.shown["error"]["message"]
    chat.choose(permission_mode="edits")
    chat.retry(message)
    assert desk.finish(chat) == "completed"


def transcripts(desk):
    return list((desk.stage.folder / "agent-home/.claude/projects").glob("*/*.jsonl"))


def clean_up_a_month_later(desk):
    """As the user's own Claude does, in a terminal."""
    home = desk.stage.folder / "agent-home/.claude"
    wait_until(lambda: list(home.glob("orca-web/*/*.jsonl")), "the conversation to be kept")
    shutil.rmtree(home / "projects")


def release(desk, chat):
    outdate_providers(Chat.objects.filter(id=chat.id))
    wait_until(lambda: chat.row.lease.released, "the agent to end")


def test_a_chat_goes_on_after_claudes_clean_up(desk, chat):
    desk.finish(chat, "first")
    release(desk, chat)
    clean_up_a_month_later(desk)
    desk.assert_goes_on(chat, "first")


def test_a_chat_keeps_every_turn_if_the_clean_up_comes_while_its_agent_runs(desk, chat):
    desk.finish(chat, "first")
    wait_until(lambda: '"assistant"' in transcripts(desk)[0].read_text(), "the answer to be saved")
    clean_up_a_month_later(desk)
    desk.finish(chat, "second")
    release(desk, chat)
    desk.assert_goes_on(chat, "first", "second")


def test_a_worker_keeps_the_conversations_that_it_finds_at_its_start(desk, chat):
    desk.finish(chat, "first")
    release(desk, chat)
    shutil.rmtree(desk.stage.folder / "agent-home/.claude/orca-web")
    desk.stage.start_worker()
    clean_up_a_month_later(desk)
    desk.assert_goes_on(chat, "first")
