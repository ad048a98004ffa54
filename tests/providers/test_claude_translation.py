"""Frames in, events out: the orders and faults that the real program will not produce on cue."""

import logging
import os
from pathlib import Path

import pytest

from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.claude.requests import describe_request
from sessions_app.providers.claude.tools import describe_call
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import (
    Acknowledged,
    Failure,
    NotTaken,
    OptionReported,
    StartRefused,
    TextDelta,
    TextFinished,
    ToolCall,
    TurnEnded,
    TurnStarted,
)

FOLDER = Path("/repository")
RESULT = {"type": "result", "subtype": "success"}


def make_adapter(mode="ask", environment=None):
    return CLAUDE.adapter(Launch(Path("claude"), FOLDER, environment or {}, mode))


def feed(adapter, *frames):
    """Leaves out the question about the context that follows every result."""
    outputs = [output for frame in frames for output in adapter.receive(frame)]
    return [output for output in outputs if "get_context_usage" not in repr(output)]


def reply_to(write, **response):
    response = {"subtype": "success", "request_id": write.frame["request_id"], **response}
    return {"type": "control_response", "response": response}


def moved(message_id, state):
    return {"type": "command_lifecycle", "command_uuid": message_id, "state": state}


def streamed(*chunks):
    events = [
        {"type": "content_block_start", "content_block": {"type": "text"}},
        *(
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": chunk}}
            for chunk in chunks
        ),
    ]
    return [{"type": "stream_event", "event": event} for event in events]


def said(text, parent=None):
    message = {"content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


@pytest.fixture
def adapter():
    adapter = make_adapter()
    (initialize,) = adapter.open()
    models = [{"value": alias, "resolvedModel": "claude-big"} for alias in ("default", "opus")]
    adapter.receive(reply_to(initialize, response={"models": models}))
    return adapter


@pytest.fixture
def working(adapter):
    adapter.send("first", "hi")
    assert feed(adapter, moved("first", "started")) == [Acknowledged("first"), TurnStarted()]
    return adapter


@pytest.mark.parametrize(
    ("ours", "claudes"),
    [("ask", "default"), ("edits", "default"), ("plan", "plan"), ("full", "bypassPermissions")],
)
def test_permission_mode_applies_from_the_spawn(ours, claudes):
    assert f"--permission-mode={claudes}" in make_adapter(ours).command()


@pytest.mark.parametrize(
    ("user_id", "environment", "offered"),
    [(1000, {}, True), (0, {}, False), (0, {"IS_SANDBOX": "1"}, True)],
)
def test_full_access_is_kept_open_where_claude_permits(monkeypatch, user_id, environment, offered):
    monkeypatch.setattr(os, "geteuid", lambda: user_id)
    adapter = make_adapter(environment=environment)
    assert ("--allow-dangerously-skip-permissions" in adapter.command()) is offered
    assert adapter.environment().get("IS_SANDBOX") == environment.get("IS_SANDBOX")


def test_refused_handshake_refuses_the_start():
    adapter = make_adapter()
    (initialize,) = adapter.open()
    assert feed(adapter, reply_to(initialize, subtype="error", error="No")) == [
        StartRefused(Failure("provider_error", "No"))
    ]


def test_model_is_reported_by_the_alias_that_was_chosen(adapter):
    def reported(model_id):
        init = {"type": "system", "subtype": "init", "session_id": "talk", "model": model_id}
        return feed(adapter, init)[-1]

    assert reported("claude-big") == OptionReported("model", "default")
    feed(adapter, reply_to(*adapter.set_option("model", "opus")))
    assert reported("claude-big") == OptionReported("model", "opus")
    assert reported("claude-unlisted") == OptionReported("model", "claude-unlisted")


def test_stop_that_crosses_the_result_still_ends_as_stopped(working):
    working.cancel()
    assert feed(working, RESULT) == [TurnEnded("stopped")]


def test_stop_while_idle_does_not_mark_the_next_turn(adapter):
    adapter.cancel()
    adapter.send("next", "hi")
    assert feed(adapter, moved("next", "started"), RESULT)[-1] == TurnEnded("completed")


def test_turn_opened_for_late_steering_ends_when_that_is_cancelled(working):
    for message_id in ("second", "third"):
        working.send(message_id, "more")
        feed(working, moved(message_id, "queued"))
    assert feed(working, RESULT, moved("first", "completed")) == [
        TurnEnded("completed"),
        TurnStarted(),
    ]
    working.cancel()
    assert feed(working, moved("second", "cancelled")) == [NotTaken("second")]
    assert feed(working, moved("third", "cancelled")) == [NotTaken("third"), TurnEnded("stopped")]


def test_repeated_message_is_settled_without_being_written(working):
    assert working.send("first", "hi") == [Acknowledged("first")]
    feed(working, RESULT)
    assert working.send("first", "hi") == [Acknowledged("first"), TurnEnded("completed")]


def test_messages_that_are_not_ours_are_not_acknowledged(adapter):
    assert feed(adapter, moved("other", "queued"), moved("other", "cancelled")) == []


def test_subagents_api_error_does_not_explain_the_turns_failure(working):
    error = said("Slow down", parent="tool") | {"error": "rate_limit"}
    assert feed(working, error, RESULT | {"is_error": True, "errors": ["Broke"]}) == [
        TurnEnded("failed", Failure("provider_error", "Broke"))
    ]


def test_blank_text_gives_nothing_but_a_blank_start_is_kept(working):
    assert feed(working, *streamed("\n", " "), said("\n ")) == []
    deltas = feed(working, *streamed("  ", "code", "\n"))
    assert [delta.text for delta in deltas] == ["  code", "\n"]


def test_subagents_text_does_not_take_the_key_of_the_open_stream(working):
    delta, aside, whole = feed(working, *streamed("Ma"), said("Aside", "tool"), said("Main"))
    assert delta == TextDelta(whole.key, "assistant", "Ma")
    assert aside == TextFinished(aside.key, "assistant", "Aside", "tool")
    assert aside.key != whole.key


def test_text_cut_short_is_not_replaced_in_the_next_turn(working):
    cut, _, later = feed(working, *streamed("Ha"), RESULT, said("Later"))
    assert cut.key != later.key


@pytest.mark.parametrize(
    ("status", "texts"),
    [
        ("allowed", []),
        (
            "allowed_warning",
            ["Close to Claude's five-hour limit. It resets at 08:00 UTC on 15 Jan."],
        ),
        ("rejected", ["Reached Claude's five-hour limit."]),
    ],
)
def test_usage_limit_says_when_it_resets(adapter, status, texts):
    limit = {"status": status, "rateLimitType": "five_hour", "resetsAt": 1_800_000_000}
    notices = feed(adapter, {"type": "rate_limit_event", "rate_limit_info": limit})
    assert [notice.text for notice in notices] == texts


def test_retries_of_one_request_replace_each_other(working):
    retry = {"type": "system", "subtype": "api_retry", "max_retries": 9, "retry_delay_ms": 500}
    first, second, fresh = feed(working, *(retry | {"attempt": n} for n in (1, 2, 1)))
    assert first.key == second.key != fresh.key
    assert second.text == "The API did not answer. Retry 2 of 9 after 1 s."


def test_access_to_the_worktree_is_no_grant(working):
    suggested = [{"type": "addDirectories", "directories": [str(FOLDER)]}]
    request = {"subtype": "can_use_tool", "tool_name": "WebSearch", "input": {}}
    request["permission_suggestions"] = suggested
    (opened,) = feed(working, {"type": "control_request", "request_id": "r", "request": request})
    assert opened.always == ""


def test_always_grants_only_what_it_said_and_only_for_this_process(working):
    rule = {"type": "addRules", "behavior": "allow", "rules": [{"toolName": "WebSearch"}]}
    folders = {"type": "addDirectories", "directories": ["/elsewhere"]}
    unsaid = {"type": "setMode", "mode": "bypassPermissions"}
    request = {
        "subtype": "can_use_tool",
        "tool_name": "WebSearch",
        "input": {},
        "permission_suggestions": [rule | {"destination": "localSettings"}, folders, unsaid],
    }
    (opened,) = feed(working, {"type": "control_request", "request_id": "r", "request": request})
    (write,) = working.answer("r", "allow_always", {}, "")

    assert opened.always.splitlines() == [
        "Every use of WebSearch, until the agent restarts",
        "Access to the files in /elsewhere, until the agent restarts",
    ]
    assert write.frame["response"]["response"]["updatedPermissions"] == [
        update | {"destination": "session"} for update in (rule, folders)
    ]
    assert working.answer("r", "deny", {}, "") == []


@pytest.mark.parametrize("asked", [{"subtype": "novel"}, {"subtype": "can_use_tool"}, None])
def test_request_that_we_cannot_read_is_refused_so_claude_goes_on(adapter, asked):
    (write,) = feed(adapter, {"type": "control_request", "request_id": "r", "request": asked})
    assert write.frame["response"]["subtype"] == "error"
    assert write.frame["response"]["request_id"] == "r"


@pytest.mark.parametrize(
    "frame",
    [
        {"text": "secret"},
        {"type": "novel", "text": "secret"},
        {"type": "system", "subtype": "novel", "text": "secret"},
        {"type": "system", "subtype": "init", "model": "secret"},
        {"type": "assistant", "message": "secret"},
        {"type": "user", "message": {"content": ["secret"]}},
        {"type": "control_response", "response": ["secret"]},
        {
            "type": "rate_limit_event",
            "rate_limit_info": {"status": "allowed_warning", "resetsAt": 1e99},
        },
    ],
)
def test_unreadable_frame_is_logged_without_its_content(working, caplog, frame):
    caplog.set_level(logging.INFO)
    assert feed(working, frame) == []
    assert len(caplog.records) == 1
    assert "secret" not in caplog.text
    assert feed(working, RESULT) == [TurnEnded("completed")]


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/repository/src/a.py", "src/a.py"),
        ("/repository-two/a.py", "/repository-two/a.py"),
        ("/repository/../a.py", "/repository/../a.py"),
    ],
)
def test_only_paths_inside_the_folder_are_shortened(path, shown):
    assert describe_call("Read", {"file_path": path}, FOLDER).subject == shown


@pytest.mark.parametrize(
    ("given", "call"),
    [
        (
            {"file_path": "a", "content": "x\n"},
            ToolCall("Write", "edit", "a", diff="@@ -0,0 +1 @@\n+x\n"),
        ),
        ({"file_path": 7}, ToolCall("Write", "edit", "", arguments={"file_path": 7})),
        (
            {"pattern": "x", "path": "/repository/src"},
            ToolCall("Grep", "search", "x", arguments={"path": "src"}),
        ),
        ({"id": 1}, ToolCall("mcp__board__open", "other", "", arguments={"id": 1})),
    ],
)
def test_call_keeps_the_arguments_that_it_does_not_show(given, call):
    assert describe_call(call.name, given, FOLDER) == call


def test_a_replacement_that_would_multiply_a_file_is_shown_only_once(tmp_path):
    (tmp_path / "a").write_text("x\n" * 1000)
    given = {"file_path": "a", "old_string": "x", "new_string": "y" * 1000, "replace_all": True}
    call = describe_request("key", {"tool_name": "Edit", "input": given}, tmp_path).call
    assert (call.diff.count("\n+"), call.arguments) == (1, {"replace_all": True})
