"""An import shows what the model is sent when the real agent goes on with the conversation."""

import json
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from sessions_app.providers.claude import history as claude_history
from sessions_app.providers.codex import carrying, recorded_calls
from sessions_app.providers.codex import history as codex_history
from sessions_app.providers.codex.home import about, rollouts
from sessions_app.providers.contract import Launch, Prompt, UsersCommand
from sessions_app.providers.events import (
    ConversationKnown,
    Image,
    Notice,
    Ready,
    RequestOpened,
    TextFinished,
    ToolFinished,
    ToolStarted,
    TurnEnded,
)
from tests.providers.codex_story import SAMPLES, app_server, play
from tests.support.images import png
from tests.support.model_api.model_script import HttpError, Pause, Text, ToolUse, echo, steps
from tests.support.providers.agents import CLAUDE_PROGRAM, CODEX_PROGRAM, codex_environment
from tests.support.repositories import write_files

COMPACTED = "Compacted the conversation. The agent has a summary in place of earlier messages."
STOPPED = "The turn was stopped."
GAPS = "Part of this conversation is missing from the agent's own files."


class Import:
    def __init__(self, history, conversation, environment, folder):
        self.all = [each.what for each in history.read(conversation, environment, folder)]
        self.prompts = {each.text: each for each in self.of(Prompt)}
        self.notices = [each.text for each in self.of(Notice)]
        self.texts = [each.text for each in self.of(TextFinished)]
        # As in a chat, a later event replaces an earlier one with its key.
        results = {each.key: each for each in self.of(ToolFinished)}
        started = {each.key: each for each in self.of(ToolStarted)}.values()
        self.calls = [(each.call, results.get(each.key)) for each in started]

    def of(self, kind):
        return [each for each in self.all if isinstance(each, kind)]


def check_story(shown):
    assert list(shown.prompts) == ["look", "work", "slow", "instead", "in the fork"]
    assert [image.content for image in shown.prompts["look"].images] == [png()]
    (command, ran), (edit, edited), (view, _viewed) = shown.calls
    assert (command.subject, ran.output.strip(), ran.exit_code) == ("cat a.txt; exit 3", "one", 3)
    assert (edit.subject, edit.diff, edited.failed) == ("a.txt", "@@ -1 +1 @@\n-one\n+two\n", False)
    assert (view.kind, view.subject) == ("read", "a.png")
    assert shown.texts[1:] == ["Hm.", "Done.", "You said: instead", "You said: in the fork"]
    assert shown.notices == [STOPPED]


def remembered_by_codex(codex, model, thread):
    model.script = echo
    assert codex.ask("thread/resume", threadId=thread)
    codex.turn(thread, "now")
    return list(filter(None, model.requests[-1].user_texts[:-1]))


def test_a_codex_fork_has_its_sources_turns_even_if_that_is_archived(model, folder, tmp_path):
    environment = codex_environment(tmp_path / "home", model.url)
    with app_server(CODEX_PROGRAM, folder, environment) as codex:
        source, fork = play(codex, model, folder)
        found = codex_history.find(environment, lambda folder: True)
        assert [(each.id, each.first_prompt) for each in found] == [
            (fork, "look"),
            (source, "look"),
        ]
        assert codex.ask("thread/archive", threadId=source) == {}

        shown = Import(codex_history, fork, environment, folder)
        check_story(shown)
        [command] = shown.of(UsersCommand)
        assert (command.text, command.output.split()[-1]) == ("cat a.txt", "two")
        turns = codex.ask("thread/turns/list", threadId=fork, sortDirection="asc")["data"]
        prompted = [t["id"] for t in turns if "userMessage" in [i["type"] for i in t["items"]]]
        assert [prompt.ref for prompt in shown.prompts.values()] == prompted
        assert remembered_by_codex(codex, model, fork) == list(shown.prompts)

        def copied(launch):
            copy = codex.ask("thread/fork", threadId=fork, beforeTurnId=launch.fork_before)
            return copy["thread"]["id"]

        launch = Launch(CODEX_PROGRAM, folder, environment, "ask", fork)
        copy = codex_history.fork(launch, shown.prompts["work"].ref, copied)
        assert remembered_by_codex(codex, model, copy) == ["look"]

    # A sandbox gets the same turns, and none of the source's later ones.
    inside = codex_environment(tmp_path / "sandbox", model.url)
    carrying._copy_in(rollouts(environment, fork)[0], Path(inside["CODEX_HOME"]), environment)
    assert not any("not in the fork" in each.read_text() for each in rollouts(inside))
    with app_server(CODEX_PROGRAM, folder, inside) as codex:
        assert remembered_by_codex(codex, model, fork) == [*shown.prompts, "now"]

    for rollout in (tmp_path / "home/.codex/archived_sessions").iterdir():
        rollout.unlink()
    damaged = Import(codex_history, fork, environment, folder)
    assert (list(damaged.prompts), damaged.notices) == (["in the fork", "now"], [GAPS])


def test_codex_subagents_failures_and_compaction_are_shown(model, folder, tmp_path):
    def script(request):
        last = request.body["input"][-1]
        if "NEW_TASK" in str(last):
            return Text("Found it.")
        spawn = ToolUse("spawn_agent", {"message": "Look", "task_name": "look"}, "collaboration")
        parts = {"delegate": steps(spawn, Text("Sent.")), "fail": steps(HttpError(400, "No good"))}
        return parts[request.last_user_text](request)

    model.script, environment = script, codex_environment(tmp_path / "home", model.url)
    with app_server(CODEX_PROGRAM, folder, environment) as codex:
        thread = codex.ask("thread/start")["thread"]["id"]
        codex.turn(thread, "delegate")
        [turn] = codex.ask("thread/turns/list", threadId=thread, itemsView="full")["data"]
        child = next(item["agentThreadId"] for item in turn["items"] if "agentThreadId" in item)
        codex.finish(child)
        codex.turn(thread, "fail")
        codex.ask("thread/compact/start", threadId=thread)
        codex.finish(thread)

    shown = Import(codex_history, thread, environment, folder)
    [agent] = shown.of(ToolStarted)
    said = [(each.text, each.parent) for each in shown.of(TextFinished)]
    assert said == [("Found it.", agent.key), ("Sent.", ""), ("The conversation so far.", "")]
    failure, compacted = shown.notices
    assert ("No good" in failure, compacted) == (True, COMPACTED)

    # A rollout that names some other thread does not bring that in.
    [rollout] = rollouts(environment, child)
    rollout.write_text(rollout.read_text().replace(thread, child))
    shown = Import(codex_history, thread, environment, folder)
    assert "Found it." not in shown.texts
    assert shown.notices[-1].startswith("Subagents whose steps")


@pytest.mark.parametrize("version", ["0.98.0", "0.144.4"])
def test_an_older_codexs_rollout_has_its_calls(version, model, folder, tmp_path):
    environment, sample = codex_environment(tmp_path, model.url), SAMPLES / f"{version}.jsonl"
    thread = about(sample)["id"]
    name = f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{thread}.jsonl"
    write_files(tmp_path, {name: sample.read_text().replace("/shop", str(folder))})

    shown = Import(codex_history, thread, environment, folder)
    check_story(shown)
    assert [image.content for image in shown.calls[-1][1].images] == [png()]
    if version != "0.98.0":  # which could run none for the user over its app server
        assert shown.of(UsersCommand) == [UsersCommand("cat a.txt", "two\n", 0)]
    with app_server(CODEX_PROGRAM, folder, environment) as codex:
        assert remembered_by_codex(codex, model, thread) == list(shown.prompts)


def test_the_oldest_codexs_ran_a_list_of_words_and_patched_that_way_too():
    def described(*words):
        call = {"name": "shell", "arguments": json.dumps({"command": words, "workdir": "/shop"})}
        found = recorded_calls.describe_call(call, Path("/shop"))
        return found.subject, found.diff, found.arguments

    assert described("bash", "-lc", "ls -l") == described("ls", "-l") == ("ls -l", "", {})
    patch = "*** Begin Patch\n*** Add File: b\n+new\n*** End Patch"
    assert described("apply_patch", patch) == ("b", "@@ -0,0 +1 @@\n+new\n", {})


def conversation_of(claude):
    return claude.all(ConversationKnown)[-1].conversation_id


def remembered_by_claude(model, folder, environment, conversation):
    command = [CLAUDE_PROGRAM, "--print", f"--resume={conversation}", "--no-session-persistence"]
    subprocess.run(command, input=b"now", cwd=folder, env=environment, check=True)
    return model.requests[-1].user_texts[:-1]


def test_a_claude_conversation_is_shown_whole(start_claude, model, folder, environment):
    def plan(request):
        file = re.search(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(request.body))[0]
        write, propose = {"file_path": file, "content": "# The plan"}, ToolUse("ExitPlanMode", {})
        return steps(ToolUse("Write", write), propose, Text("Planned."))(request)

    write_files(folder, {"a": "A", "b": "B", ".claude/commands/greet.md": "Greet $ARGUMENTS"})
    read_a, read_b = (ToolUse("Read", {"file_path": str(folder / name)}) for name in "ab")
    options = [{"label": label, "description": ""} for label in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    agent = {"description": "Look", "prompt": "subtask", "run_in_background": False}
    pause = Pause()
    parts = {
        "plan": plan,
        "both": steps([read_a, read_b], Text("Read.")),
        "ask": steps(ToolUse("AskUserQuestion", {"questions": [question]}), Text("Asked.")),
        "delegate": steps(ToolUse("Agent", agent), Text("Delegated.")),
        "subtask": steps(read_a, Text("Found it.")),
        "slow": steps(Text("Half", pause)),
        "fail": steps(HttpError(401, "No good")),
    }
    model.script = lambda request: parts.get(request.last_user_text, echo)(request)
    claude = start_claude("plan")
    claude.next(Ready)
    claude.run_turn("/cost")
    for text, answers in {"plan": {}, "ask": {"Which?": ["Red"]}}.items():
        claude.send(text)
        claude.answer(claude.next(RequestOpened), "allow", answers)
        claude.next(TurnEnded)
    picture = Image("image/png", png())
    claude.apply(claude.adapter.send(str(uuid.uuid4()), "look", [picture]))
    claude.next(TurnEnded)
    for text in ("both", "delegate", "/greet them", "fail"):
        claude.run_turn(text)
    claude.send("slow")
    assert pause.reached.wait(90)
    claude.cancel()
    claude.next(TurnEnded)
    for text in ("/compact", "after"):
        claude.run_turn(text)
    claude.close()

    [found] = claude_history.find(environment, lambda folder: True)
    shown = Import(claude_history, found.id, environment, folder)
    assert found.first_prompt == "plan"
    assert list(shown.prompts)[1:] == [
        *("plan", "ask", "Red", "look", "both", "delegate", "/greet them", "fail", "slow", "after")
    ]
    assert shown.prompts["look"].images == (picture,)
    assert shown.texts[0].startswith("```\nEstimated cost")
    assert {"# The plan", "Which?\n- Red\n- Blue", "The conversation so far."} < set(shown.texts)
    reads = [(call.subject, result.output[-1]) for call, result in shown.calls[1:3]]
    assert reads == [("a", "A"), ("b", "B")]
    agent_call, its_read = shown.of(ToolStarted)[-2:]
    its_answer = next(each for each in shown.of(TextFinished) if each.text == "Found it.")
    assert its_read.parent == its_answer.parent == agent_call.key
    approved, failure, *others = shown.notices
    assert (approved, others) == ("The plan was approved.", [STOPPED, COMPACTED])
    assert failure.startswith("The turn failed: ")


def test_what_claude_has_rewound_is_neither_shown_nor_forked(claude, model, folder, environment):
    def say_and_take_back(text):
        message = claude.send(text)
        claude.next(TurnEnded)
        as_an_editor_does = claude.adapter._control.ask
        claude.apply([as_an_editor_does("rewind_conversation", target_message_uuid=message)])
        claude.sync()

    def shown_and_remembered(conversation):
        shown = Import(claude_history, conversation, environment, folder)
        assert list(shown.prompts) == remembered_by_claude(model, folder, environment, conversation)
        return shown

    for text in ("one", "two"):
        claude.run_turn(text)
    say_and_take_back("undone")
    claude.run_turn("instead")
    say_and_take_back("undone last")
    claude.close()
    conversation = conversation_of(claude)
    shown = shown_and_remembered(conversation)
    assert (list(shown.prompts), shown.notices) == (["one", "two", "instead"], [])

    launch = Launch(CLAUDE_PROGRAM, folder, environment, "ask", conversation)
    copy = claude_history.fork(launch, shown.prompts["instead"].ref, None)
    assert list(shown_and_remembered(copy).prompts) == ["one", "two"]

    [file] = Path(environment["HOME"]).glob(f".claude/projects/*/{conversation}.jsonl")
    file.write_text(file.read_text().replace('"content":"two"}', '"content":"cut sh'))
    damaged = shown_and_remembered(conversation)
    assert (list(damaged.prompts), damaged.notices) == (["one", "instead"], [GAPS])


def entry(name, parent, kind, content, **more):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {
        "type": kind,
        "uuid": name,
        "parentUuid": parent,
        "message": {"content": blocks},
        **more,
    }


def test_claudes_partial_summaries_and_what_cannot_be_shown(tmp_path):
    """Shapes that only its terminal's menus give, and ones that no version gives."""
    kept = {"preservedSegment": {"tailUuid": "d"}}
    entries = [
        entry("a", None, "user", "<system-reminder>Not typed</system-reminder>\nfirst\0"),
        entry("b", "a", "assistant", "answer"),
        entry("c", "b", "user", "kept beside the summary"),
        entry("d", "c", "assistant", [{}]),
        entry("s", None, "user", "A subagent's prompt", isSidechain=True),
        {"uuid": "e", "parentUuid": None, "logicalParentUuid": "b", "compactMetadata": kept},
        entry("c", "e", "user", "kept beside the summary"),
        entry("f", "e", "user", "A summary", isCompactSummary=True),
        entry("g", "f", "user", [{"type": "document", "source": {}}]),
        entry("h", "g", "user", "<bash-input>cut short</bash-input>"),
    ]
    write_files(tmp_path, {".claude/projects/p/id.jsonl": "\n".join(map(json.dumps, entries))})
    shown = Import(claude_history, "id", {"HOME": str(tmp_path)}, Path("/shop"))
    assert [each.text for each in shown.all] == [
        *("first\ufffd", "answer", "kept beside the summary", COMPACTED, "A summary", "cut short"),
        "Entries that Orca could not read, though the agent may have them: 1.",
        "Attachments that the agent has, but are not shown here: 1.",
    ]
