"""The real Claude Code: a conversation outlasts its clean-up of old transcripts."""

import os
import time
from pathlib import Path

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import ConversationKnown, Ready, TurnEnded
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE_PROGRAM


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize(("rewound", "remembered"), [(False, ["one", "two"]), (True, ["one"])])
def test_it_forks_and_rewinds_after_a_clean_up(
    claude, start_claude, model, folder, environment, monkeypatch, hard_links, rewound, remembered
):
    def refuse(*_):
        raise OSError("This file system has no hard links.")

    def clean_up():
        for transcript in Path(environment["CLAUDE_CONFIG_DIR"]).glob("projects/*/*.jsonl"):
            transcript.unlink()

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    claude.run_turn("one")
    conversation = claude.seen(ConversationKnown).conversation_id
    CLAUDE.history.keep([conversation], environment)
    second = claude.send("two")
    claude.next(TurnEnded)
    claude.close()
    CLAUDE.history.keep([conversation], environment)
    clean_up()

    launch = Launch(CLAUDE_PROGRAM, folder, environment, "ask", conversation)
    copy = CLAUDE.history.fork(launch, second if rewound else "", None)
    clean_up()
    CLAUDE.history.bring_back(copy, environment)
    resumed = start_claude(resume=copy)
    resumed.next(Ready)
    resumed.run_turn("three")
    assert model.requests[-1].user_texts == [*remembered, "three"]


def test_claudes_own_clean_up_spares_what_we_keep(claude, start_claude, model, environment):
    claude.run_turn("one")
    claude.close()
    conversation = claude.seen(ConversationKnown).conversation_id
    CLAUDE.history.keep([conversation], environment)
    home, long_ago = Path(environment["CLAUDE_CONFIG_DIR"]), time.time() - 45 * 24 * 3600
    (transcript,) = home.glob("projects/*/*.jsonl")
    os.utime(transcript, (long_ago, long_ago))
    (home / ".last-cleanup").unlink(missing_ok=True)
    users_own = start_claude()
    users_own.next(Ready)
    users_own.run_turn("other")
    wait_until(lambda: not transcript.exists(), "the clean-up")

    CLAUDE.history.bring_back(conversation, environment)
    resumed = start_claude(resume=conversation)
    resumed.next(Ready)
    resumed.run_turn("two")
    assert model.requests[-1].user_texts == ["one", "two"]
