"""The real Claude Code: tools, and the requests that they put to the user."""

import json
import re

from sessions_app.providers.events import (
    BackgroundTasks,
    Choice,
    Notice,
    OptionChosen,
    Question,
    Ready,
    RequestOpened,
    TextFinished,
    ToolCall,
    ToolFinished,
    ToolStarted,
    TurnEnded,
    TurnStarted,
)
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps

DONE = Text("Done")


def write(path):
    return ToolUse("Write", {"file_path": str(path), "content": "hello\n"})


def test_approved_edit_shows_the_proposal_and_then_the_real_change(claude, model, folder):
    notes = folder / "notes.txt"
    notes.write_text("one\ntwo\n")
    model.script = steps(
        ToolUse("Read", {"file_path": str(notes)}),
        ToolUse("Edit", {"file_path": str(notes), "old_string": "two", "new_string": "2"}),
        DONE,
    )
    claude.send("edit it")
    request = claude.next(RequestOpened)
    assert request.call == ToolCall("Edit", "edit", "notes.txt", diff="@@ -1 +1 @@\n-two\n+2\n")
    claude.answer(request, "allow")

    assert claude.next(ToolFinished).diff == "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert claude.next(TurnEnded).outcome == "completed"
    assert notes.read_text() == "one\n2\n"
    assert [started.call.kind for started in claude.all(ToolStarted)] == ["read", "edit"]
    assert not claude.all(OptionChosen)


def test_a_proposal_shows_what_it_would_overwrite(claude, model, folder, tmp_path_factory):
    notes, outside = folder / "notes.txt", tmp_path_factory.mktemp("outside") / "private.txt"
    for file in (notes, outside):
        file.write_text("a\nb\na\n")
    everywhere = {"old_string": "a", "new_string": "c", "replace_all": True}
    model.script = steps(
        ToolUse("Read", {"file_path": str(notes)}),
        write(notes),
        ToolUse("Edit", {"file_path": str(notes), **everywhere}),
        ToolUse("Read", {"file_path": str(outside)}),
        write(outside),
        DONE,
    )
    claude.send("overwrite them")
    calls = []
    for decision in ("deny", "deny", "allow", "deny"):
        calls.append((request := claude.next(RequestOpened)).call)
        claude.answer(request, decision)

    assert calls[0].diff == "@@ -1,3 +1 @@\n-a\n-b\n-a\n+hello\n"
    assert calls[1].diff == "@@ -1,3 +1,3 @@\n-a\n+c\n b\n-a\n+c\n"
    assert calls[3].diff == "@@ -0,0 +1 @@\n+hello\n"
    assert calls[3].arguments == {"overwrites": "a file of 6 bytes"}


def test_denied_edit_changes_nothing_and_tells_the_model_why(claude, model, folder):
    model.script = steps(write(folder / "new.txt"), DONE)
    claude.send("write it")
    claude.answer(claude.next(RequestOpened), "deny", note="use another name")

    assert claude.next(ToolFinished).failed
    assert claude.next(TurnEnded).outcome == "completed"
    assert not (folder / "new.txt").exists()
    assert "use another name" in model.requests[-1].tool_results[0].text


def test_always_allowing_an_edit_changes_the_mode(claude, model, folder):
    model.script = steps(write(folder / "a.txt"), write(folder / "b.txt"), DONE)
    claude.send("write both")
    request = claude.next(RequestOpened)
    assert request.always.endswith("Accept edits")
    claude.answer(request, "allow_always")
    claude.next(TurnEnded)

    assert claude.all(OptionChosen) == [OptionChosen("permission_mode", "edits")]
    assert len(claude.all(RequestOpened)) == 1
    assert (folder / "b.txt").read_text() == "hello\n"


def test_always_allowing_a_command_saves_no_settings(claude, model, folder):
    model.script = steps(*(ToolUse("Bash", {"command": f"git init {n}"}) for n in "ab"), DONE)
    claude.send("make both")
    request = claude.next(RequestOpened)
    assert request.always == "Commands that match “git init *”, until the agent restarts"
    claude.answer(request, "allow_always")
    claude.next(TurnEnded)

    assert sorted(path.name for path in folder.iterdir()) == ["a", "b"]
    assert not claude.all(OptionChosen)


def test_failing_command_reports_its_exit_code(claude, model):
    command = "sh -c 'echo broken; exit 3'"
    model.script = steps(ToolUse("Bash", {"command": command, "description": "Try it"}), DONE)
    claude.send("run it")
    started = claude.next(ToolStarted)
    claude.answer(claude.next(RequestOpened), "allow")

    assert started.call == ToolCall("Bash", "command", command, "Try it")
    assert claude.next(ToolFinished) == ToolFinished(started.key, "broken", True, exit_code=3)


def test_answers_to_a_question_reach_the_model(claude, model):
    options = [{"label": label, "description": f"Use {label}"} for label in ("red", "blue")]
    options[0]["preview"] = "color: red"
    asked = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": True}
    model.script = steps(ToolUse("AskUserQuestion", {"questions": [asked]}), DONE)
    claude.send("ask me")
    request = claude.next(RequestOpened)
    choices = (Choice("red", "Use red", "color: red"), Choice("blue", "Use blue"))
    assert (request.kind, request.questions) == ("question", (Question("Which?", choices, True),))
    claude.answer(request, "allow", {"Which?": ["red", "blue"]})
    claude.next(TurnEnded)

    assert "red, blue" in model.requests[-1].tool_results[0].text
    assert not claude.all(ToolStarted, ToolFinished)


def test_plan_is_sent_back_and_then_approved(start_claude, model, folder):
    def plan_then_work(request):
        # Claude shows the user the file that it names to the model, not the tool's arguments.
        plan_file = re.search(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(request.body))[0]
        write_plan = ToolUse("Write", {"file_path": plan_file, "content": "# The plan"})
        propose = ToolUse("ExitPlanMode", {})
        return steps(write_plan, propose, propose, write(folder / "a.txt"), DONE)(request)

    model.script = plan_then_work
    claude = start_claude("plan")
    claude.next(Ready)
    claude.send("plan it")
    request = claude.next(RequestOpened)
    assert (request.kind, request.plan) == ("plan", "# The plan")
    claude.answer(request, "deny", note="add tests")
    request = claude.next(RequestOpened)
    assert "add tests" in model.requests[-1].tool_results[-1].text
    assert not claude.all(OptionChosen)

    asked_so_far = len(model.requests)
    claude.answer(request, "allow", note="but skip step 3")
    assert claude.next(TurnEnded).outcome == "completed"
    assert model.requests[asked_so_far].last_user_text.endswith("but skip step 3")
    assert claude.all(OptionChosen) == [OptionChosen("permission_mode", "edits")]
    assert (folder / "a.txt").exists()


def test_subagent_outlives_its_turn_and_prompts_another(claude, model, folder):
    pause = Pause()
    (folder / "a.txt").write_text("a")
    read = ToolUse("Read", {"file_path": str(folder / "a.txt")})
    scripts = {
        "delegate": steps(ToolUse("Agent", {"description": "Look", "prompt": "look"}), DONE),
        "look": steps(read, Text("Found", pause)),
    }
    model.script = lambda request: scripts.get(request.last_user_text, steps(DONE))(request)
    claude.run_turn("delegate")
    assert claude.all(BackgroundTasks) == [BackgroundTasks(1)]
    pause.release()
    claude.next(TurnStarted)
    assert claude.next(TurnEnded).outcome == "completed"

    agent, inner = claude.all(ToolStarted)
    assert (agent.call.kind, agent.call.subject, agent.parent) == ("agent", "Look", "")
    assert (inner.call.subject, inner.parent) == ("a.txt", agent.key)
    assert claude.seen(TextFinished, lambda text: text.parent == agent.key).text == "Found"
    assert ToolFinished(agent.key, "Running in the background.") in claude.events
    assert claude.all(BackgroundTasks)[-1] == BackgroundTasks(0)


def test_background_command_prompts_a_turn_when_it_ends(claude, model, folder):
    command = "sh -c 'until [ -e go ]; do sleep 0.05; done'"
    arguments = {"command": command, "description": "Wait", "run_in_background": True}
    replies = iter([ToolUse("Bash", arguments), DONE, Text("It ended")])
    model.script = lambda request: next(replies)
    claude.send("wait for it")
    claude.answer(claude.next(RequestOpened), "allow")
    claude.next(TurnEnded)
    assert claude.all(BackgroundTasks) == [BackgroundTasks(1)]

    (folder / "go").touch()
    claude.next(TurnStarted)
    assert claude.next(TextFinished).text == "It ended"
    assert claude.next(TurnEnded).outcome == "completed"
    assert claude.seen(Notice).text == "Background task completed: Wait"
    assert claude.all(BackgroundTasks)[-1] == BackgroundTasks(0)
