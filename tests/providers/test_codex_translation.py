"""Orderings of Codex's frames that the real program shows too rarely to test there."""

from pathlib import Path

import pytest

from sessions_app.providers.codex import CODEX
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import (
    Acknowledged,
    BackgroundTasks,
    NotTaken,
    Ready,
    RequestWithdrawn,
    ToolFinished,
    TurnEnded,
    TurnStarted,
)
from tests.providers.wire import Wire


@pytest.fixture
def wire():
    launch = Launch(Path("codex"), Path("/work"), {}, "ask", secret_names=("MY_KEY",))
    wire = Wire(CODEX.adapter(launch))
    wire.apply(wire.adapter.open())
    wire.answer("initialize")
    wire.answer("config/read", {"config": {"shell_environment_policy": {"exclude": ["AWS_*"]}}})
    wire.answer("account/read")
    wire.answer("model/list", error={"code": -32603, "message": "Offline"})
    wire.answer("thread/start", {"thread": {"id": "t"}, "model": "m"})
    assert isinstance(wire.answer("thread/settings/update")[-1], Ready)
    return wire


def grant(wire, turn):
    return wire.answer("turn/start", {"turn": {"id": turn}})


def start(wire, turn):
    return wire.notify("turn/started", turn={"id": turn})


def take(wire, message_id):
    return wire.notify("item/completed", item={"type": "userMessage", "clientId": message_id})


def complete(wire, turn, status="completed"):
    return wire.notify("turn/completed", turn={"id": turn, "status": status})


@pytest.fixture
def working(wire):
    wire.send("first")
    assert grant(wire, "1") + start(wire, "1") == [TurnStarted()]
    assert take(wire, "first") == [Acknowledged("first")]
    return wire


def test_the_users_own_excluded_variables_stay_excluded(wire):
    [thread] = wire.sent("thread/start")
    assert thread["config"]["shell_environment_policy.exclude"] == ["AWS_*", "MY_KEY"]


def test_an_early_stop_waits_until_the_prompt_is_stored(wire):
    wire.send("first")
    wire.cancel()
    grant(wire, "1")
    start(wire, "1")
    assert wire.sent("turn/interrupt") == []
    take(wire, "first")
    assert wire.sent("turn/interrupt") == [{"threadId": "t", "turnId": "1"}]


def test_stop_also_ends_the_turn_of_a_message_that_just_missed_the_last(working):
    working.send("second")
    working.cancel()
    assert complete(working, "1") == [TurnEnded("stopped")]
    assert grant(working, "2") + start(working, "2") == [TurnStarted()]
    take(working, "second")
    assert working.sent("turn/interrupt")[-1]["turnId"] == "2"


@pytest.mark.parametrize("granted_late", [False, True])
def test_a_message_that_a_turn_left_out_is_not_taken_and_the_next_turn_runs(working, granted_late):
    working.send("second")
    working.cancel()
    steps = [lambda: grant(working, "1"), lambda: complete(working, "1", "interrupted")]
    events = [event for step in (steps[::-1] if granted_late else steps) for event in step()]
    assert set(events) == {NotTaken("second"), TurnEnded("stopped")}

    working.send("third")
    grant(working, "2"), start(working, "2"), take(working, "third")
    assert complete(working, "2") == [TurnEnded("completed")]


def test_a_refused_message_is_not_taken(wire):
    wire.send("first")
    refusal = {"code": -32602, "message": "Input is too long."}
    assert wire.answer("turn/start", error=refusal) == [NotTaken("first", "Input is too long.")]


def test_a_message_that_a_hook_turned_back_was_still_seen(wire):
    wire.send("first")
    grant(wire, "1"), start(wire, "1")
    assert complete(wire, "1") == [Acknowledged("first"), TurnEnded("completed")]


def test_a_command_whose_end_is_never_reported_is_no_background_task(working):
    working.notify("item/started", item={"type": "commandExecution", "id": "c", "command": "ls"})
    assert complete(working, "1") == [BackgroundTasks(1), TurnEnded("completed")]
    listed = working.answer("thread/backgroundTerminals/list", {"data": []})
    assert listed == [ToolFinished("c", ""), BackgroundTasks(0)]


def test_a_subagents_turn_does_not_end_ours(working):
    theirs = {"threadId": "child", "turn": {"id": "9", "status": "completed"}}
    assert working.notify("turn/started", **theirs) == [BackgroundTasks(1)]
    assert working.notify("turn/completed", **theirs) == [BackgroundTasks(0)]


def test_stop_closes_a_plan_that_waits_for_approval(working):
    working.notify("item/completed", item={"type": "plan", "text": "Do it"})
    [asked] = complete(working, "1")
    assert working.cancel() == [RequestWithdrawn(asked.key), TurnEnded("stopped")]


def test_an_approval_shows_a_shell_that_is_not_the_systems(working):
    command = "/work/bash -lc ls"
    [asked] = working.ask("item/commandExecution/requestApproval", command=command, cwd="/etc")
    assert (asked.call.subject, asked.call.arguments) == (command, {"folder": "/etc"})
