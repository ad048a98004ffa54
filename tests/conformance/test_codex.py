"""What is particular to Codex: its sandbox, its plans and what it leaves running."""

import os
import signal

import pytest

from sessions_app.providers.codex.history import has_message
from tests.support.agents import CODEX, DUMMY_KEY, patch
from tests.support.model_script import Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.repositories import git

PLAN = Text("Here it is.\n<proposed_plan>\n# Count\nUse digits.\n</proposed_plan>")


@pytest.fixture
def agent():
    return CODEX


def sandboxed(command, **more):
    return ToolUse("exec_command", {"cmd": command, **more})


def test_it_commits_unasked_and_cannot_reach_gits_config_or_hooks(desk, model):
    shared = desk.repository / ".git"
    own = shared / "worktrees" / "linked"
    (shared / "hooks").mkdir()
    guarded = [shared / "config", shared / "hooks" / "pre-commit", desk.folder / ".git"]
    guarded += [own / "commondir", own / "config.worktree", own / "gitdir"]
    before = [path.exists() and path.read_text() for path in guarded]
    attempts = [f"echo '#' >> {path}; unlink {path}" for path in guarded]
    model.script = steps(
        sandboxed("git add --all && git commit --message 'Add notes'"),
        sandboxed(f"exec 2>/dev/null; {'; '.join(attempts)}; mv {own} {own}-old; echo tried"),
        Text("Done"),
    )
    assert desk.finish(desk.new_chat(permission_mode="edits"), "commit") == "completed"

    assert git(desk.repository, "log", "-1", "--format=%s", "work") == "Add notes"
    assert model.requests[-1].tool_results[-1].text.endswith("tried\n")
    assert [path.exists() and path.read_text() for path in guarded] == before


def test_asking_first_it_reads_freely_and_cannot_write(desk, chat, model):
    model.script = steps(
        sandboxed("cat notes.txt"), sandboxed("touch made 2>/dev/null; ls"), Text("Done")
    )
    assert desk.finish(chat, "look") == "completed"
    read = chat.items("tool")[0].data
    assert (read["tool"], read["subject"], read["output"]) == (
        "read",
        "notes.txt",
        "one\ntwo\nthree\n",
    )
    assert not (desk.folder / "made").exists()


def test_full_access_asks_for_nothing_and_ends_with_the_choice(desk, model):
    chat, outside = desk.new_chat(permission_mode="full"), desk.repository / ".git" / "made"
    model.script = steps(sandboxed(f"touch {outside} 2>/dev/null; true"), Text("Done"))
    desk.finish(chat, "touch it")
    outside.unlink()
    chat.choose(permission_mode="ask")
    desk.finish(chat, "once more")
    assert not outside.exists()


def test_a_plan_is_revised_and_approved_within_one_turn(desk, model):
    options = [{"label": "Digits", "description": "1"}, {"label": "Words", "description": "one"}]
    question = {"id": "form", "header": "Form", "question": "Which form?", "options": options}
    parts = {
        "plan it": steps(ToolUse("request_user_input", {"questions": [question]}), PLAN),
        "Shorter": steps(PLAN),
    }
    work = steps(patch("*** Add File: a", "+1", "*** Add File: b", "+2"), Text("Done"))
    model.script = lambda request: parts.get(request.last_user_text, work)(request)
    chat = desk.new_chat(permission_mode="plan")
    chat.send("plan it")
    assert desk.answer(chat, "allow", {"Which form?": ["Digits"]}).kind == "question"
    assert desk.answer(chat, "deny", note="Shorter").item.text == "# Count\nUse digits.\n"
    assert "Digits" in model.requests[1].tool_results[0].text
    assert desk.answer(chat, "allow").kind == "plan"
    desk.finish(chat)

    assert (chat.turns, chat.shown["saved_options"]["permission_mode"]) == (["completed"], "edits")
    assert (desk.folder / "b").read_text() == "2\n"
    diff = "diff a\n@@ -0,0 +1 @@\n+1\ndiff b\n@@ -0,0 +1 @@\n+2\n"
    assert chat.items("tool")[-1].data["diff"] == diff


def test_a_steering_message_that_stop_drops_is_not_sent(desk, chat, agent, model):
    model.script = steps(agent.run("touch made"))
    first = chat.send("first")
    desk.request(chat)
    chat.send_now(second := chat.send("second"))
    chat.wait_for_states("delivered", "sending")
    chat.stop()
    chat.wait_for(status="idle", stopping=False)

    assert chat.states == ["delivered", "rejected"]
    desk.assert_goes_on(chat)
    assert model.requests[-1].user_texts == ["first", "again"]
    environment = chat.row.profile.environment({})
    found = [has_message(chat.row.conversation_id, str(m), environment) for m in (first, second)]
    assert found == [True, False]


def test_a_command_that_outlives_its_turn_is_shown_until_it_ends(desk, model):
    chat = desk.new_chat(permission_mode="full")
    command, pipe = desk.endless_command()
    model.script = steps(sandboxed(command, yield_time_ms=250), Text("Started"))
    desk.finish(chat, "serve")
    with pipe.open() as output:
        assert (chat.row.background_tasks, chat.items("tool")[0].state) == (1, "open")
        chat.stop()
        assert output.read() == ""
    chat.wait_for(stopping=False)
    assert (chat.row.background_tasks, chat.items("tool")[0].state) == (0, "interrupted")


def test_a_subagents_work_is_drawn_under_its_call(desk, chat, model):
    delegate = steps(
        ToolUse("spawn_agent", {"task_name": "counter", "message": "count"}, "collaboration"),
        Text("Asked"),
    )
    count = steps(sandboxed("wc -l notes.txt"), Text("Three"))
    model.script = lambda request: (
        count if "x-openai-subagent" in str(request.body) else delegate
    )(request)
    chat.send("delegate")
    wait_until(lambda: "Three" in chat.texts("assistant"), "the subagent's answer", 20)
    [call] = [item for item in chat.items("tool") if item.data["tool"] == "agent"]
    assert [item.parent_id for item in chat.items("assistant") if item.text == "Three"] == [call.id]
    wait_until(lambda: not chat.row.busy, "the subagent to end")


def test_commands_do_not_inherit_the_profiles_secrets(desk, chat, model):
    model.script = steps(sandboxed("env"), Text("Done"))
    desk.finish(chat, "show")
    [told] = model.requests[-1].tool_results
    assert "CODEX_HOME=" in told.text
    assert DUMMY_KEY not in told.text


def test_compact_is_a_command_and_a_wrong_effort_is_refused(desk, chat):
    chat.choose(effort="heroic")
    desk.finish(chat, "hello")
    assert desk.finish(chat, "/compact") == "completed"
    assert chat.states == ["delivered", "delivered"]
    assert chat.texts("status") == [
        "Codex refused “heroic”: gpt-6.1-sol has no such effort.",
        "Compacted the conversation.",
    ]


def test_a_broken_configuration_fails_the_start_rather_than_use_the_defaults(desk, chat):
    (desk.stage.folder / "agent-home" / ".codex" / "config.toml").write_text("model = ")
    chat.send("hello")
    chat.wait_for(status="error")
    assert chat.states == ["rejected"]
    assert "config.toml" in chat.shown["error"]["message"]


def test_a_thread_that_is_gone_is_said_to_be(desk, chat):
    desk.finish(chat, "hello")
    os.kill(chat.shown["pid"], signal.SIGKILL)
    chat.wait_until_at_rest()
    home = desk.stage.folder / "agent-home" / ".codex"
    for stored in [*home.glob("sessions/**/*.jsonl"), *home.glob("*.sqlite*")]:
        stored.unlink()
    chat.send("again")
    chat.wait_for(status="error")
    assert (chat.failures, chat.states) == (["conversation_lost"], ["delivered", "rejected"])


@pytest.mark.parametrize("mode", ["ask", "plan", "edits"])
def test_the_users_configuration_does_not_loosen_the_mode(desk, model, mode):
    config = desk.stage.folder / "agent-home" / ".codex" / "config.toml"
    loose = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"'
    config.write_text(loose + config.read_text())
    outside = desk.repository / ".git" / "made"
    model.script = steps(sandboxed(f"touch {outside} 2>/dev/null; true"), Text("Done"))
    assert desk.finish(desk.new_chat(permission_mode=mode), "touch it") == "completed"
    assert not outside.exists()
