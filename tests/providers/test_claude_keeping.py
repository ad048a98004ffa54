"""The real Claude Code: a conversation outlasts its clean-up of old transcripts."""

import os
from pathlib import Path

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import ConversationKnown, Ready, TurnEnded
from tests.support.agents import CLAUDE_PROGRAM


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
