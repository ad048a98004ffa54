"""The real Claude Code: starting, talking, failing and changing options."""

import os
import uuid
from pathlib import Path

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import (
    Acknowledged,
    ConversationCleared,
    ConversationKnown,
    Failure,
    Notice,
    OptionAnswered,
    OptionReported,
    Ready,
    StartRefused,
    TextDelta,
    TextFinished,
    TurnEnded,
    TurnStarted,
)
from tests.support.model_api.model_script import HttpError, Pause, Text, Thinking, echo, steps
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment
from tests.support.repositories import write_files


def set_option(claude, name, value):
    claude.apply(claude.adapter.set_option(name, value))
    return claude.next(OptionAnswered)


def reported(claude, name):
    return [event.value for event in claude.all(OptionReported) if event.name == name][-1]


def test_start_states_the_conversation_and_what_is_on_offer(claude):
    known, ready = claude.events[-2:]
    assert uuid.UUID(known.conversation_id)
    assert "high" in next(model for model in ready.models if model.value == "opus").efforts
    assert "compact" in [command.name for command in ready.commands]
    claude.next(OptionReported, lambda event: event.name == "effort")
    assert (reported(claude, "model"), reported(claude, "permission_mode")) == ("default", "ask")


def test_reasoning_and_text_stream_before_they_finish(claude, model):
    pause = Pause()
    model.script = steps([Thinking("Let me ", "see"), Text(""), Text("Hel", pause, "lo")])
    message_id = claude.send("hi")
    text = claude.next(TextDelta, lambda delta: delta.kind == "assistant")
    pause.release()
    ended = claude.next(TurnEnded)

    thought = claude.all(TextDelta)[0]
    assert thought.key != text.key
    assert claude.all(Acknowledged, TurnStarted, TextDelta, TextFinished) == [
        Acknowledged(message_id),
        TurnStarted(),
        TextDelta(thought.key, "reasoning", "Let me "),
        TextDelta(thought.key, "reasoning", "see"),
        TextFinished(thought.key, "reasoning", "Let me see"),
        TextDelta(text.key, "assistant", "Hel"),
        TextDelta(text.key, "assistant", "lo"),
        TextFinished(text.key, "assistant", "Hello"),
    ]
    assert ended.outcome == "completed"
    assert (ended.usage.input_tokens, ended.usage.output_tokens) == (120, 7)
    assert ended.usage.conversation_cost_usd > 0


def test_resumed_conversation_remembers_and_never_reruns_a_message(claude, start_claude, model):
    message_id = claude.send("first")
    claude.next(TurnEnded)
    known = claude.seen(ConversationKnown)
    claude.close()

    resumed = start_claude(resume=known.conversation_id)
    resumed.next(Ready)
    resumed.apply(resumed.adapter.send(message_id, "first"))
    assert resumed.next(TurnEnded).outcome == "completed"
    resumed.run_turn("second")
    assert model.requests[-1].user_texts == ["first", "second"]
    assert set(resumed.all(ConversationKnown)) == {known}


@pytest.mark.parametrize("stub", [False, True])
def test_resuming_a_lost_conversation_is_refused(start_claude, environment, stub):
    conversation_id = str(uuid.uuid4())
    if stub:
        first = start_claude()
        first.next(Ready)
        first.run_turn("hi")
        first.close()
        (transcript,) = Path(environment["CLAUDE_CONFIG_DIR"]).glob("projects/*/*.jsonl")
        transcript.write_text(transcript.read_text().splitlines(keepends=True)[0])
        conversation_id = transcript.stem

    claude = start_claude(resume=conversation_id)
    claude.next(StartRefused)
    words = f"No conversation found with session ID: {conversation_id}"
    assert claude.events == [StartRefused(Failure("conversation_missing", words))]


def test_signed_out_claude_starts_and_then_fails_the_turn(start_claude, tmp_path, model):
    claude = start_claude(environment=claude_environment(tmp_path, model.url, signed_in=False))
    claude.next(Ready)
    assert claude.run_turn("hi").failure == Failure(
        "signed_out", "Not logged in · Please run /login"
    )


@pytest.mark.parametrize("signed_in", [True, False])
def test_sign_in_is_checked_without_a_conversation(tmp_path, model, signed_in):
    environment = claude_environment(tmp_path, model.url, signed_in=signed_in)
    assert CLAUDE.is_signed_in(Launch(CLAUDE_PROGRAM, tmp_path, environment, "ask")) is signed_in


@pytest.mark.parametrize(("status", "code"), [(429, "rate_limited"), (503, "provider_error")])
def test_api_error_fails_one_turn_and_is_not_shown_as_an_answer(claude, model, status, code):
    model.script = steps(HttpError(status, "come back later"))
    ended = claude.run_turn("hi")
    assert (ended.outcome, ended.failure.code) == ("failed", code)
    assert "come back later" in ended.failure.message
    assert not claude.all(TextFinished)

    model.script = echo
    assert claude.run_turn("again").outcome == "completed"


def test_retry_is_a_notice(start_claude, environment, model):
    replies = iter([HttpError(503, "busy"), Text("Here now")])
    model.script = lambda request: next(replies)
    claude = start_claude(environment=environment | {"CLAUDE_CODE_MAX_RETRIES": "2"})
    claude.next(Ready)
    assert claude.run_turn("hi").outcome == "completed"
    assert claude.seen(Notice).text.startswith("The API answered 503. Retry 1 of 2")


def test_clear_is_announced_before_the_new_id(claude, model):
    claude.run_turn("first")
    assert claude.run_turn("/clear").outcome == "completed"
    *_, old, cleared, new = claude.all(ConversationKnown, ConversationCleared)
    assert cleared == ConversationCleared()
    assert old != new

    claude.run_turn("second")
    assert "first" not in model.requests[-1].user_texts
    assert claude.all(ConversationKnown)[-1] == new


def test_commands_keep_their_layout_and_compaction_is_only_one_notice(claude, model):
    for text in ("first", "/cost", "/context", "/model"):
        claude.run_turn(text)
    assert claude.run_turn("/compact").outcome == "completed"
    claude.run_turn("/cost")
    _answer, cost, context, models, again = (each.text for each in claude.all(TextFinished))
    assert (cost[:18], again[:18]) == ("```\nEstimated cost",) * 2
    assert context.startswith("## Context Usage")
    assert "  \nUsage: /model" in models
    begun, done = claude.all(Notice)
    assert done == Notice(begun.key, "Compacted the conversation.")
    assert [request.last_user_text for request in model.requests] == ["first"]


@pytest.mark.parametrize(
    ("command", "words"),
    [("/cost", "cost"), ("/compact", "to compact"), ("/no-such-command", "/no-such-command")],
)
def test_slash_command_is_a_whole_turn(claude, command, words):
    assert claude.run_turn(command).outcome == "completed"
    kinds = [Acknowledged, TurnStarted, TextFinished, TurnEnded]
    assert [type(event) for event in claude.all(*kinds)] == kinds
    assert words in claude.seen(TextFinished).text


def test_each_mentioned_file_reaches_the_model_and_no_other(claude, model, folder):
    mentions = {
        "docs/c#notes.md": "@docs/c#notes.md,",
        "C#/a b.md": '@"C#/a b.md"',
        "x#L1": "@x#L1",
        "my notes.md": '@"my notes.md"',
        'say"hi".md': '@say"hi".md',
        "@scope/a@b.md": "@@scope/a@b.md",
        "café": "(see @café).",
        "日本語": "@日本語",
        "notes(1)": "@notes(1)",
    }
    decoys = dict.fromkeys(["docs/c", "C", "x", "caf", "escaped#.md"], "A decoy")
    files = {name: f"Content {at}." for at, name in enumerate(mentions)}
    write_files(folder, files | decoys | {"lines.md": "A decoy\nLine two", "F#/listed.fs": ""})
    claude.run_turn(" ".join([*mentions.values(), "@lines.md#L2 @F#/ \\@escaped#.md"]))
    told = str(model.requests[-1].body["messages"])
    wanted = [*files.values(), "Line two", "listed.fs"]
    assert [text for text in [*wanted, "A decoy"] if text in told] == wanted


def test_model_changed_by_slash_command_is_reported(claude):
    claude.run_turn("/model haiku")
    assert claude.next(OptionReported) == OptionReported("model", "haiku")


@pytest.mark.parametrize("effort", ["low", "max"])
def test_options_that_are_taken_apply_to_the_next_turn(claude, model, effort):
    options = {"model": "sonnet", "effort": effort, "permission_mode": "plan"}
    for name, value in options.items():
        claude.apply(claude.adapter.set_option(name, value))
    answers = {claude.next(OptionAnswered) for _ in options}
    claude.run_turn("hi")

    assert answers == {OptionAnswered(name, value) for name, value in options.items()}
    assert len(claude.all(OptionAnswered)) == len(options)
    assert {name: reported(claude, name) for name in options} == options
    assert "sonnet" in model.requests[-1].model
    assert model.requests[-1].body["output_config"]["effort"] == effort


def test_refused_options_change_nothing(claude):
    for name in ("model", "effort", "permission_mode"):
        assert "nonsense" in set_option(claude, name, "nonsense").refusal
    claude.run_turn("hi")
    assert (reported(claude, "model"), reported(claude, "permission_mode")) == ("default", "ask")


def test_switch_to_full_access_is_refused_only_for_root(claude):
    refusal = set_option(claude, "permission_mode", "full").refusal
    assert refusal == ("" if os.geteuid() else "It does not allow that when it runs as root.")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is refused")
def test_root_is_refused_full_access_in_claudes_own_words(start_claude):
    process = start_claude("full").process
    assert b"cannot be used with root" in process.stderr.read()
    assert process.wait() == 1
