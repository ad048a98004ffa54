"""Orderings of Codex's frames that the real program shows too rarely to test there."""

from pathlib import Path

import pytest

from sessions_app.providers.codex import CODEX
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import (
    Acknowledged,
    BackgroundTasks,
    NotTaken,
    RequestWithdrawn,
    ToolFinished,
    TurnEnded,
    TurnStarted,
)
from tests.providers.wire import Wire


def started(config=None, account=None):
    """The wire, and the event that says it is ready."""
    launch = Launch(Path("codex"), Path("/work"), {}, "ask", secret_names=("MY_KEY",))
    wire = Wire(CODEX.adapter(launch))
    wire.apply(wire.adapter.open())
    wire.answer("initialize")
    wire.answer("config/read", {"config": config or {}, "layers": [{"config": config or {}}]})
    wire.answer("account/read", {"account": account})
    wire.answer("model/list", error={"code": -32603, "message": "Offline"})
    wire.answer("thread/start", {"thread": {"id": "t"}, "model": "m"})
    return wire, wire.answer("thread/settings/update")[-1]


@pytest.fixture
def wire():
    return started()[0]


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


def test_the_users_own_choices_stand():
    wire, _ = started(
        {
            "shell_environment_policy": {"exclude": ["AWS_*"]},
            "tools": {"update_plan": {"enabled": False}},
            "approval_policy": {"granular": {"mcp_elicitations": False}},
        }
    )
    [thread] = wire.sent("thread/start")
    assert thread["config"] == {
        "default_permissions": ":read-only",
        "shell_environment_policy.exclude": ["AWS_*", "MY_KEY"],
    }
    assert thread["approvalPolicy"]["granular"]["mcp_elicitations"] is False


@pytest.mark.parametrize(
    ("account", "payer"),
    [
        ({"type": "chatgpt", "planType": "plus"}, "ChatGPT Plus"),
        ({"type": "apiKey"}, "API key"),
        (None, "Our gateway"),
    ],
)
def test_it_says_who_pays(account, payer):
    config = {"model_provider": "ours", "model_providers": {"ours": {"name": "Our gateway"}}}
    assert started(config, account)[1].payer == payer


def test_a_secret_question_is_marked(working):
    question = {"id": "1", "question": "Password?", "isSecret": True}
    [asked] = working.ask("item/tool/requestUserInput", questions=[question])
    assert asked.questions[0].secret


@pytest.mark.parametrize(("error", "decision"), [(None, "accept"), ({"message": "No"}, "decline")])
def test_an_approval_waits_for_its_note_and_falls_with_it(working, error, decision):
    [asked] = working.ask("item/commandExecution/requestApproval", command="make")
    working.apply(working.adapter.answer(asked.key, "allow", {}, "but skip step 3"))
    assert working.written[-1]["method"] == "turn/start"
    events = working.answer("turn/start", {"turn": {"id": "1"}}, error)
    assert (working.written[-1]["result"], len(events)) == ({"decision": decision}, bool(error))


def test_a_subagents_request_offers_no_note(working):
    [asked] = working.ask("item/commandExecution/requestApproval", command="ls", threadId="child")
    assert not asked.note_with_allow


def test_stop_during_a_change_of_sandbox_ends_the_turn(working):
    working.apply(working.adapter.set_option("permission_mode", "plan"))
    working.cancel()
    assert complete(working, "1", "interrupted") == [TurnEnded("stopped")]
    assert len(working.sent("turn/start")) == len(working.sent("turn/interrupt")) == 1


def test_a_turn_goes_on_under_a_new_sandbox_only_once_its_subagents_are_unloaded(working):
    working.notify("turn/started", threadId="child", turn={"id": "9"})
    assert working.apply(working.adapter.set_option("permission_mode", "plan")) == [
        BackgroundTasks(0)
    ]
    assert complete(working, "1", "interrupted") == []
    assert len(working.sent("turn/start")) == 1
    working.answer("thread/archive")
    assert len(working.sent("turn/start")) == 2


def test_a_turn_that_ends_before_its_sandbox_changes_is_over(working):
    working.apply(working.adapter.set_option("permission_mode", "plan"))
    assert complete(working, "1") == [TurnEnded("completed")]
    working.send("second")
    grant(working, "2"), start(working, "2"), take(working, "second")
    assert [each["turnId"] for each in working.sent("turn/interrupt")] == ["1"]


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
