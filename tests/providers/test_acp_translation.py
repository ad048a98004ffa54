"""ACP agents other than the one that the tests run: older, smaller or less careful."""

from pathlib import Path

import pytest

from sessions_app.providers.acp import ACP
from sessions_app.providers.acp.tools import describe_call
from sessions_app.providers.approvals import THIS_COMMAND
from sessions_app.providers.contract import Launch
from sessions_app.providers.events import (
    Acknowledged,
    Failure,
    Model,
    Notice,
    NotTaken,
    OptionAnswered,
    OptionChosen,
    Ready,
    RequestOpened,
    RequestWithdrawn,
    TextFinished,
    TurnEnded,
    TurnStarted,
)
from sessions_app.providers.our_tools import recognised
from tests.providers.wire import Wire

OPTIONS = [
    {"optionId": "for-ever", "kind": "allow_always"},
    {"optionId": "yes", "kind": "allow_once"},
    {"optionId": "no", "kind": "reject_once"},
]


def modes(current, *others):
    offered = [{"id": mode, "name": mode} for mode in (current, *others)]
    return {"modes": {"currentModeId": current, "availableModes": offered}}


def greeted(mode="ask", resume="", folder=Path("/work"), **hello):
    wire = Wire(ACP.adapter(Launch(Path("agent"), folder, {}, mode, resume)))
    wire.apply(wire.adapter.open())
    return wire, wire.answer("initialize", {"protocolVersion": 1, **hello})


def opened(session=None, **how):
    wire, _ = greeted(**how)
    return wire, wire.answer("session/new", {"sessionId": "s", **(session or {})})


def update(wire, kind, /, **fields):
    return wire.notify("session/update", sessionId="s", update={"sessionUpdate": kind, **fields})


def say(wire, text):
    return update(wire, "agent_message_chunk", content={"type": "text", "text": text})


def working(session=None, **how):
    wire, _ = opened(session, **how)
    wire.send("first")
    say(wire, "Hi")
    return wire


def ask_permission(wire, **call):
    call = {"toolCallId": "call", **call}
    events = wire.ask("session/request_permission", toolCall=call, options=OPTIONS)
    return next((event for event in events if isinstance(event, RequestOpened)), None)


def of_kind(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_an_agent_that_offers_nothing_is_ready_and_says_so():
    wire, events = opened()
    assert events[-1] == Ready(can_steer=False, takes_images=False)
    refused = wire.apply(wire.adapter.set_option("model", "big"))[0]
    assert refused == OptionAnswered("model", "big", "It offers no such choice.")


def test_it_is_not_ready_before_it_has_left_a_looser_mode_and_may_not_go_back():
    models = {"currentModelId": "a", "availableModels": [{"modelId": "a", "name": "A"}]}
    wire, events = opened(modes("yolo", "default") | {"models": models})
    assert not of_kind(Ready, events)
    assert wire.answer("session/set_mode")[-1].models == (Model("a", "A"),)

    update(wire, "current_mode_update", currentModeId="yolo")
    assert [asked["modeId"] for asked in wire.sent("session/set_mode")] == ["default", "default"]


def test_an_agent_that_refuses_the_asking_mode_does_not_start():
    wire, _ = opened(modes("yolo", "default"))
    [refused] = wire.answer("session/set_mode", error={"code": -32602, "message": "No."})
    assert refused.failure.message == "It refused the permission mode: No."


def test_unknown_modes_and_unasked_edits_are_warned_of():
    wire, events = opened(modes("code", "architect"))
    assert "may act without asking" in of_kind(Notice, events)[0].text
    wire.send("first")
    events = update(wire, "tool_call", toolCallId="c", kind="edit", status="completed")
    assert "without asking" in of_kind(Notice, events)[0].text


def test_a_replayed_history_is_not_shown_again():
    wire, _ = greeted(resume="s", agentCapabilities={"loadSession": True})
    assert say(wire, "Long ago") == []
    assert of_kind(Ready, wire.answer("session/load"))


@pytest.mark.parametrize(
    ("how", "code"),
    [({"resume": "s"}, "conversation_missing"), ({"protocolVersion": 2}, "provider_error")],
)
def test_an_agent_that_cannot_resume_or_speaks_another_version_does_not_start(how, code):
    [refused] = greeted(**how)[1]
    assert refused.failure.code == code


@pytest.mark.parametrize(
    ("paths", "asks"),
    [
        (["src/a.py", "b.py"], False),
        (["a.py", "../b.py"], True),
        (["link/a.py"], True),
        ([".git"], True),
        (["OpenCode.json"], True),
        ([], True),
    ],
)
def test_accepting_edits_covers_only_the_worktrees_ordinary_files(tmp_path, paths, asks):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    wire = working(mode="edits", folder=tmp_path)
    places = [{"path": f"{tmp_path}/{path}"} for path in paths]
    assert bool(ask_permission(wire, kind="edit", locations=places)) is asks
    if not asks:
        assert wire.written[-1]["result"]["outcome"]["optionId"] == "yes"


def test_a_question_and_a_plan_are_asked_whatever_the_mode():
    wire = working(mode="full")
    questions = [{"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}]
    questions[0]["options"][0]["preview"] = "[ A ]"
    asked = ask_permission(wire, kind="think", rawInput={"questions": questions})
    assert asked.questions[0].choices[0].preview == "[ A ]"
    wire.apply(wire.adapter.answer(asked.key, "allow", {"Which?": ["B"]}, ""))
    assert wire.written[-1]["result"]["answers"] == {"0": "B"}

    asked = ask_permission(wire, toolCallId="2", kind="switch_mode", rawInput={"plan": "Do it"})
    assert (asked.kind, asked.plan) == ("plan", "Do it")
    chosen = wire.apply(wire.adapter.answer(asked.key, "allow", {}, ""))
    assert chosen == [OptionChosen("permission_mode", "edits")]


def test_a_command_cannot_pass_for_a_to_do_list_or_a_subagent():
    given = {"command": "rm -r src", "todos": [], "subagent_type": "x", "description": "Tidy"}
    assert ask_permission(working(), kind="execute", rawInput=given).call.subject == "rm -r src"


def test_a_steering_message_is_taken_between_steps_or_opens_the_next_turn():
    wire = working(agentInfo={"name": "qwen-code"})
    wire.send("second", "Be brief")
    assert wire.ask("craft/drainMidTurnQueue") == [Acknowledged("second")]
    assert wire.written[-1]["result"]["messages"] == ["Be brief"]

    wire.send("third")
    assert wire.answer("session/prompt", {"stopReason": "end_turn"})[-1] == TurnEnded("completed")
    assert say(wire, "Yes")[:2] == [Acknowledged("third"), TurnStarted()]

    wire.send("fourth")
    wire.cancel()
    ended = wire.answer("session/prompt", {"stopReason": "end_turn"})
    assert ended[-2:] == [NotTaken("fourth"), TurnEnded("stopped")]
    assert len(wire.sent("session/prompt")) == 2


def test_nothing_is_handed_over_in_a_turn_that_a_denial_is_ending():
    wire = working(agentInfo={"name": "qwen-code"})
    asked = ask_permission(wire, kind="execute", rawInput={"command": "make"})
    wire.send("second", "Be brief")
    wire.apply(wire.adapter.answer(asked.key, "deny", {}, "Use a pencil"))
    assert wire.ask("craft/drainMidTurnQueue") == []
    for _ in range(2):
        wire.answer("session/prompt", {"stopReason": "end_turn"})
    prompts = [asked["prompt"][0]["text"] for asked in wire.sent("session/prompt")]
    assert prompts == ["Hello", "Use a pencil", "Be brief"]


def test_a_cancel_that_came_too_early_is_repeated():
    wire, _ = opened()
    wire.send("first")
    wire.cancel()
    say(wire, "Going on")
    assert len(wire.sent("session/cancel")) == 2


def test_what_is_said_between_turns_is_not_left_open():
    wire, _ = opened()
    say(wire, "The build ")
    [said] = say(wire, "is done.")
    assert said == TextFinished(said.key, "assistant", "The build is done.")


@pytest.mark.parametrize("result", [[1], {"usage": {"totalTokens": "many"}}, {"usage": 3}])
def test_a_reply_that_cannot_be_read_still_ends_the_turn(result):
    [ended] = of_kind(TurnEnded, working().answer("session/prompt", result))
    assert ended.outcome == "failed"


@pytest.mark.parametrize("method", ["fs/read_text_file", "session/request_permission"])
def test_an_unknown_or_malformed_request_is_refused(method):
    wire = working()
    assert wire.ask(method, toolCall=7) == []
    assert wire.written[-1]["error"]["code"] == -32601


@pytest.mark.parametrize(
    ("command", "guarded"),
    [
        ("/bin/opencode acp", True),
        ("npx -y opencode-ai@1 acp", True),
        ("/opencode/bin/goose acp", False),
        ("opencode-wrapper", False),
    ],
)
def test_opencode_starts_only_through_the_launcher_that_makes_it_ask(command, guarded):
    program, *arguments = command.split()
    wire = Wire(ACP.adapter(Launch(Path(program), Path(), {}, "ask", arguments=tuple(arguments))))
    assert (wire.adapter.command() != command.split()) is guarded
    wire.apply(wire.adapter.open())
    events = wire.answer("initialize", {"protocolVersion": 1, "agentInfo": {"name": "OpenCode"}})
    assert bool(wire.sent("session/new")) is guarded
    assert guarded or "would act without asking" in events[0].failure.message


@pytest.mark.parametrize("stopped", [False, True])
def test_opencodes_card_waits_for_the_arguments_that_follow_its_request(stopped):
    wire = Wire(ACP.adapter(Launch(Path("opencode"), Path(), {}, "ask", arguments=("acp",))))
    wire.apply(wire.adapter.open())
    wire.answer("initialize", {"protocolVersion": 1})
    wire.answer("session/new", {"sessionId": "s"})
    wire.send("first")
    update(wire, "tool_call", toolCallId="call", title="shop_buy", status="pending")
    assert ask_permission(wire, status="pending") is None
    if stopped:
        wire.cancel()
        assert wire.written[-1]["result"] == {"outcome": {"outcome": "cancelled"}}
    given = {"status": "in_progress", "rawInput": {"what": "milk"}}
    cards = of_kind(RequestOpened, update(wire, "tool_call_update", toolCallId="call", **given))
    assert [card.call.arguments for card in cards] == ([] if stopped else [{"what": "milk"}])


def test_opencode_without_plugins_is_warned_of():
    launch = Launch(Path("opencode"), Path(), {}, "ask", arguments=("acp", "--pure"))
    wire = Wire(ACP.adapter(launch))
    wire.apply(wire.adapter.open())
    wire.answer("initialize", {"protocolVersion": 1})
    assert (
        "Remove --pure" in of_kind(Notice, wire.answer("session/new", {"sessionId": "s"}))[0].text
    )


@pytest.mark.parametrize(
    ("code", "words", "lost"),
    [
        (-32002, "Resource not found", True),
        (-32603, "Session not found", True),
        (-32602, "Unknown session: s", True),
        (-32603, 'Session "s-1" does not exist', True),
        (-32603, "database is locked", False),
        (-32603, "MCP server not found", False),
        (-32602, "Invalid session configuration", False),
        (-32603, "Session model not found", False),
    ],
)
def test_a_conversation_is_lost_only_if_the_agent_says_so(code, words, lost):
    wire, _ = greeted(resume="s", agentCapabilities={"loadSession": True})
    [refused] = wire.answer("session/load", error={"code": code, "message": words})
    assert refused.failure == Failure("conversation_missing" if lost else "provider_error", words)


@pytest.mark.parametrize(
    ("last_page", "code"),
    [
        ({"result": {"sessions": [{"sessionId": "s"}]}}, "provider_error"),
        ({"error": {"code": -32603, "message": "Busy"}}, "provider_error"),
        ({"result": {"sessions": 7}}, "provider_error"),
        ({"result": {"sessions": []}}, "conversation_missing"),
    ],
)
def test_after_a_vague_error_the_agents_list_says_whether_it_is_lost(last_page, code):
    can = {"sessionCapabilities": {"resume": {}, "list": {}}}
    wire, _ = greeted(resume="s", agentCapabilities=can)
    wire.answer("session/resume", error={"code": -32603, "message": "Service failure"})
    wire.answer("session/list", {"sessions": [{"sessionId": "other"}], "nextCursor": "2"})
    assert wire.sent("session/list")[-1]["cursor"] == "2"
    [refused] = wire.answer("session/list", **last_page)
    assert refused.failure.code == code


@pytest.mark.parametrize("mode", ["ask", "full"])
def test_an_agents_only_yes_is_sent_once_the_user_has_read_that_it_lasts(mode):
    wire = working(mode=mode)
    options = [{"optionId": "for-ever", "kind": "allow_always", "name": "Trust make"}]
    call = {"toolCallId": "call", "kind": "execute", "rawInput": {"command": "make"}}
    asked = wire.ask("session/request_permission", toolCall=call, options=options)[-1]
    assert ("“Trust make”" in asked.reason, asked.always, asked.risky) == (True, "", True)
    wire.apply(wire.adapter.answer(asked.key, "allow", {}, ""))
    assert wire.written[-1]["result"]["outcome"] == {"outcome": "selected", "optionId": "for-ever"}


def test_a_request_that_cannot_be_allowed_is_refused_with_a_notice():
    wire = working()
    call = {"toolCallId": "call", "kind": "execute"}
    events = wire.ask("session/request_permission", toolCall=call, options=OPTIONS[2:])
    assert not of_kind(RequestOpened, events)
    assert "no way to give it" in of_kind(Notice, events)[0].text
    assert wire.written[-1]["result"]["outcome"]["optionId"] == "no"


def test_always_for_a_command_grants_that_command_alone_and_takes_no_note():
    wire = working()
    asked = ask_permission(wire, kind="execute", rawInput={"command": "mkdir build"})
    assert (asked.always, asked.note_with_allow) == (THIS_COMMAND, False)
    assert wire.apply(wire.adapter.answer(asked.key, "allow_always", {}, "")) == []
    assert wire.written[-1]["result"]["outcome"]["optionId"] == "yes"
    for call, command, asks in [("2", "mkdir build", False), ("3", "rm -r docs", True)]:
        again = ask_permission(wire, toolCallId=call, kind="execute", rawInput={"command": command})
        assert bool(again) is asks
    assert ask_permission(wire, toolCallId="4", kind="edit", locations=[{"path": "/work/a"}])


def test_a_request_that_the_agent_cancels_is_withdrawn_and_answered_once():
    wire = working()
    asked = ask_permission(wire, kind="execute", rawInput={"command": "make"})
    assert wire.notify("$/cancel_request", requestId="another") == []
    assert wire.notify("$/cancel_request", requestId="theirs") == [RequestWithdrawn(asked.key)]
    assert wire.written[-1]["result"] == {"outcome": {"outcome": "cancelled"}}
    assert wire.adapter.answer(asked.key, "allow", {}, "") == []


@pytest.mark.parametrize(("mode", "words"), [("form", "fill in a form"), ("url", "open a link")])
def test_a_form_or_a_sign_in_link_is_declined_with_a_notice(mode, words):
    wire = working()
    [notice] = of_kind(Notice, wire.ask("elicitation/create", mode=mode, message="Who are you?"))
    assert (words in notice.text, "Who are you?" in notice.text, notice.warning) == (True,) * 3
    assert wire.written[-1]["result"] == {"action": "decline"}


def test_a_read_only_tool_of_ours_is_not_taken_for_the_agents_own_read():
    def kind(title):
        known = {"kind": "read", "title": title, "firstTitle": title}
        return recognised(describe_call(known, Path("/work"))).kind

    assert (kind("read_task_text (orca MCP Server)"), kind("orca_notes")) == ("orca", "read")


@pytest.mark.parametrize(("code", "began"), [(-32000, False), (-32603, True)])
def test_a_prompt_that_was_turned_away_begins_no_turn(code, began):
    wire, _ = opened()
    wire.send("first")
    events = wire.answer("session/prompt", error={"code": code, "message": "No."})
    assert (bool(of_kind(TurnStarted, events)), events[-1].outcome) == (began, "failed")
