"""The real Claude Code: stopping and steering a turn."""

import os
import uuid

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.events import (
    Acknowledged,
    BackgroundTasks,
    ConversationKnown,
    Notice,
    NotTaken,
    RequestOpened,
    RequestWithdrawn,
    TextDelta,
    TextFinished,
    ToolFinished,
    TurnEnded,
    TurnStarted,
)
from tests.support.model_api.model_script import Pause, Text, ToolUse, echo, steps

GIT_INIT = ToolUse("Bash", {"command": "git init"})
ENDLESS_COMMAND = "sh -c 'exec sleep 600 > pipe'"


@pytest.fixture
def pipe(folder):
    """Opening it waits for the endless command to start; reading it waits for its death."""
    os.mkfifo(folder / "pipe")
    return folder / "pipe"


def assert_next_turn_is_undisturbed(claude, model):
    endings = claude.all(TurnEnded)
    model.script = echo
    ended = claude.run_turn("again")
    assert claude.all(TurnEnded) == [*endings, ended]
    assert ended.outcome == "completed"
    assert claude.all(TextFinished)[-1].text == "You said: again"


def test_stop_while_streaming_keeps_the_text_and_drops_the_queue(claude, model):
    model.script = steps(Text("Half", Pause(), " of it"))
    claude.send("talk")
    delta = claude.next(TextDelta)
    queued = claude.send("queued")
    claude.cancel()

    assert claude.next(TurnEnded).outcome == "stopped"
    assert claude.seen(NotTaken) == NotTaken(queued)
    assert claude.all(TextFinished) == [TextFinished(delta.key, "assistant", "Half")]
    assert_next_turn_is_undisturbed(claude, model)
    assert model.requests[-1].user_texts == ["talk", "again"]


@pytest.mark.parametrize("reached", [None, Acknowledged, TurnStarted, ConversationKnown])
def test_stop_right_after_sending(claude, model, reached):
    model.script = steps(Text(Pause()))
    claude.send("talk")
    if reached:
        claude.next(reached)
    claude.cancel()

    assert claude.next(TurnEnded).outcome == "stopped"
    assert len(claude.all(Acknowledged)) == 1
    assert_next_turn_is_undisturbed(claude, model)


def test_stop_kills_the_running_command(claude, model, pipe):
    model.script = steps(ToolUse("Bash", {"command": ENDLESS_COMMAND}))
    claude.send("run it")
    claude.answer(claude.next(RequestOpened), "allow")
    with pipe.open() as output:
        claude.cancel()
        assert claude.next(ToolFinished).failed
        assert claude.next(TurnEnded).outcome == "stopped"
        assert output.read() == ""


def test_stop_says_that_an_approvals_note_was_not_read(claude, model):
    model.script = steps(ToolUse("Bash", {"command": "sh -c 'sleep 600'"}))
    claude.send("run it")
    claude.answer(claude.next(RequestOpened), "allow", note="only once")
    claude.sync()
    claude.cancel()
    assert claude.next(TurnEnded).outcome == "stopped"
    assert "before it read your note" in claude.seen(Notice).text
    assert_next_turn_is_undisturbed(claude, model)


def test_stop_withdraws_an_open_approval(claude, model, folder):
    model.script = steps(GIT_INIT)
    claude.send("run it")
    request = claude.next(RequestOpened)
    claude.cancel()

    assert claude.next(RequestWithdrawn).key == request.key
    assert claude.next(TurnEnded).outcome == "stopped"
    claude.answer(request, "allow")
    assert_next_turn_is_undisturbed(claude, model)
    assert not (folder / ".git").exists()


def test_stop_kills_a_background_command_without_prompting_a_turn(claude, model, pipe):
    arguments = {"command": ENDLESS_COMMAND, "run_in_background": True}
    model.script = steps(ToolUse("Bash", arguments), Text("Started"))
    claude.send("run it")
    claude.answer(claude.next(RequestOpened), "allow")
    claude.next(TurnEnded)
    with pipe.open() as output:
        claude.cancel()
        assert claude.next(BackgroundTasks).count == 0
        assert output.read() == ""
    assert_next_turn_is_undisturbed(claude, model)


def test_stop_ends_this_turns_background_command_and_not_an_earlier_turns(claude, model, pipe):
    def in_background(command):
        return ToolUse("Bash", {"command": command, "run_in_background": True})

    server = "sh -c 'until [ -e go ]; do sleep 0.05; done'"
    model.script = steps(in_background(server), Text("Serving"))
    claude.send("serve")
    claude.answer(claude.next(RequestOpened), "allow")
    claude.next(TurnEnded)
    model.script = steps(in_background(ENDLESS_COMMAND), Text("Half", Pause()))
    claude.send("run it")
    claude.answer(claude.next(RequestOpened), "allow")
    claude.next(TextDelta)
    with pipe.open() as output:
        claude.cancel()
        assert claude.next(TurnEnded).outcome == "stopped"
        assert output.read() == ""

    model.script = echo
    pipe.with_name("go").touch()
    claude.seen(Notice, lambda notice: notice.text.startswith("Background task completed"))


def test_stop_ends_a_subagent_whose_approval_outlived_the_turn(claude, model):
    delegate = steps(ToolUse("Agent", {"description": "Init", "prompt": "init"}), Text("Started"))
    model.script = lambda asked: GIT_INIT if asked.last_user_text == "init" else delegate(asked)
    claude.run_turn("delegate")
    request = claude.seen(RequestOpened)
    claude.cancel()

    assert claude.next(BackgroundTasks).count == 0
    assert claude.seen(RequestWithdrawn).key == request.key
    assert_next_turn_is_undisturbed(claude, model)


def test_steering_joins_the_turn_and_is_found_in_the_transcript(claude, model, environment):
    model.script = steps(GIT_INIT, Text("Done"))
    first = claude.send("run it")
    request = claude.next(RequestOpened)
    steering = claude.send("and be brief")
    claude.sync()
    claude.answer(request, "allow")
    assert claude.next(Acknowledged).message_id == steering
    ended = claude.next(TurnEnded)

    assert claude.all(TurnStarted, TurnEnded) == [TurnStarted(), ended]
    assert model.requests[-1].user_texts == ["run it", "and be brief"]
    claude.close()
    conversation_id = claude.seen(ConversationKnown).conversation_id
    assert CLAUDE.has_message(conversation_id, first, environment)
    assert CLAUDE.has_message(conversation_id, steering, environment)
    assert not CLAUDE.has_message(conversation_id, str(uuid.uuid4()), environment)
    assert not CLAUDE.has_message(str(uuid.uuid4()), first, environment)


def test_steering_too_late_to_join_opens_the_next_turn_at_once(claude, model, environment):
    pause = Pause()
    model.script = steps(Text("Nearly", pause, " done"))
    claude.send("talk")
    claude.next(TextDelta)
    late = [claude.send("one more"), claude.send("and another")]
    claude.sync()
    pause.release()

    first = claude.next(TurnEnded)
    assert claude.events[-2:] == [first, TurnStarted()]
    second = claude.next(TurnEnded)
    assert claude.all(TurnStarted, TurnEnded) == [TurnStarted(), first, TurnStarted(), second]
    assert model.requests[-1].last_user_text == "one more\nand another"
    claude.close()
    conversation_id = claude.seen(ConversationKnown).conversation_id
    assert all(CLAUDE.has_message(conversation_id, sent, environment) for sent in late)
