"""What is particular to Claude Code."""

import os

import pytest

from tests.support.agents import CLAUDE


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
