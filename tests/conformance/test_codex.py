"""What is particular to Codex: its sandbox, its plans and what it leaves running."""

import os
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest

from sessions_app.providers.codex.history import has_message
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CODEX, DUMMY_KEY, patch
from tests.support.providers.codex import configure, home, sandboxed
from tests.support.providers.puppet import is_alive

PLAN = Text("Here it is.\n<proposed_plan>\n# Count\nUse digits.\n</proposed_plan>")


@pytest.fixture
def agent():
    return CODEX


def test_accepting_edits_it_still_asks_before_a_command_changes_anything(agent_host, chat, model):
    model.script = steps(patch("*** Add File: docs/new/a", "+1"), Text("Done"))
    chat.send("edit")
    agent_host.answer(chat, "allow_always")
    agent_host.finish(chat)
    model.script = steps(
        sandboxed("rm -r docs 2>/dev/null; true"), CODEX.run("rm -r docs"), Text("Done")
    )
    chat.send("remove")
    assert agent_host.answer(chat, "deny").item.data["subject"] == "rm -r docs"
    agent_host.finish(chat)
    assert (agent_host.folder / "docs" / "new" / "a").exists()


def test_a_note_with_allow_is_in_the_next_request_to_the_model(agent_host, chat, model):
    model.script = lambda r: Text("Done") if len(model.requests) > 1 else CODEX.run("touch made")
    chat.send("run it")
    agent_host.answer(chat, "allow", note="but skip step 3")
    assert agent_host.finish(chat) == "completed"
    assert model.requests[1].user_texts == ["run it", "but skip step 3"]
    assert (chat.turns, (agent_host.folder / "made").exists()) == (["completed"], True)


def test_a_narrower_mode_holds_in_the_turn_that_is_running(agent_host, model):
    chat, pause = agent_host.new_chat(permission_mode="full"), Pause()
    touch = sandboxed("touch made 2>/dev/null; echo tried")
    model.script = lambda request: (
        [Text("Hm", pause), touch]
        if len(model.requests) == 1
        else steps(touch, Text("Done"))(request)
    )
    chat.send("work")
    wait_until(pause.reached.is_set, "the answer to begin")
    chat.choose(permission_mode="plan")
    wait_until(lambda: len(model.requests) > 1, "the turn to go on")
    pause.release()

    assert (agent_host.finish(chat), chat.turns) == ("completed", ["completed"])
    assert model.requests[-1].tool_results[-1].text.endswith("tried\n")
    assert not (agent_host.folder / "made").exists()


def test_a_narrower_mode_holds_for_a_subagent_that_is_given_more_work(agent_host, model):
    def delegate(chat, call, name):
        touch = sandboxed(f"touch {name} 2>/dev/null; true")
        scripts = {True: iter([touch, Text(name)]), False: iter([call])}
        model.script = lambda r: next(scripts["x-openai-subagent" in str(r.body)], Text("Asked"))
        chat.send("delegate")
        wait_until(lambda: name in chat.texts("assistant") and not chat.row.busy, "the subagent")
        return (agent_host.folder / name).exists()

    chat, task = agent_host.new_chat(permission_mode="full"), {"message": "touch it"}
    assert delegate(chat, ToolUse("spawn_agent", task | {"task_name": "t"}, "collaboration"), "one")
    chat.choose(permission_mode="ask")
    again = ToolUse("followup_task", task | {"target": "t"}, "collaboration")
    assert not delegate(chat, again, "two")


def test_stop_spares_what_an_earlier_turn_left_running(agent_host, model):
    chat, (command, pipe) = (
        agent_host.new_chat(permission_mode="full"),
        agent_host.endless_command(),
    )
    model.script = steps(sandboxed("exec sleep 601", yield_time_ms=250), Text("Serving"))
    agent_host.finish(chat, "serve")

    def servers():
        with suppress(psutil.NoSuchProcess):  # the shell's own children come and go
            running = psutil.Process(chat.shown["pid"]).children(recursive=True)
            return [each for each in running if each.cmdline() == ["sleep", "601"]]

    [server] = wait_until(servers, "the server to start")
    model.script = steps(sandboxed(command))
    chat.send("now this")
    with pipe.open() as output:
        wait_until(lambda: len(chat.items("tool")) == 2, "Codex to announce the command")
        chat.stop()
        assert output.read() == ""
    assert agent_host.finish(chat) == "stopped"
    agent_host.assert_goes_on(chat)
    assert (is_alive(server), chat.row.background_tasks) == (True, 1)
    assert [item.state for item in chat.items("tool")] == ["open", "interrupted"]

    chat.stop()
    wait_until(lambda: not is_alive(server), "the server to end")


def test_a_kill_while_it_indexes_its_transcripts_does_not_block_the_next_start(agent_host, chat):
    agent_host.finish(chat, "hello")
    os.kill(chat.shown["pid"], signal.SIGKILL)
    chat.wait_until_at_rest()
    with (
        closing(sqlite3.connect(next(home(agent_host).glob("state_*.sqlite")))) as database,
        database,
    ):
        database.execute("UPDATE backfill_state SET status = 'running'")
    agent_host.assert_goes_on(chat, "hello")


def test_asking_first_it_reads_freely_and_cannot_write(agent_host, chat, model):
    model.script = steps(
        sandboxed("cat notes.txt"), sandboxed("touch made 2>/dev/null; ls"), Text("Done")
    )
    assert agent_host.finish(chat, "look") == "completed"
    read = chat.items("tool")[0].data
    assert (read["tool"], read["subject"], read["output"]) == (
        "read",
        "notes.txt",
        "one\ntwo\nthree\n",
    )
    assert not (agent_host.folder / "made").exists()


def test_full_access_asks_for_nothing_and_ends_with_the_choice(agent_host, model):
    chat, outside = (
        agent_host.new_chat(permission_mode="full"),
        agent_host.repository / ".git" / "made",
    )
    model.script = steps(sandboxed(f"touch {outside} 2>/dev/null; true"), Text("Done"))
    agent_host.finish(chat, "touch it")
    outside.unlink()
    chat.choose(permission_mode="ask")
    agent_host.finish(chat, "once more")
    assert not outside.exists()


def test_a_plan_is_revised_and_approved_within_one_turn(agent_host, model):
    options = [{"label": "Digits", "description": "1"}, {"label": "Words", "description": "one"}]
    question = {"id": "form", "header": "Form", "question": "Which form?", "options": options}
    parts = {
        "plan it": steps(ToolUse("request_user_input", {"questions": [question]}), PLAN),
        "Shorter": steps(PLAN),
    }
    work = steps(patch("*** Add File: a", "+1", "*** Add File: b", "+2"), Text("Done"))
    model.script = lambda request: parts.get(request.last_user_text, work)(request)
    chat = agent_host.new_chat(permission_mode="plan")
    chat.send("plan it")
    assert agent_host.answer(chat, "allow", {"Which form?": ["Digits"]}).kind == "question"
    assert agent_host.answer(chat, "deny", note="Shorter").item.text == "# Count\nUse digits.\n"
    assert "Digits" in model.requests[1].tool_results[0].text
    assert agent_host.answer(chat, "allow", note="but skip step 3").kind == "plan"
    agent_host.finish(chat)
    assert model.requests[3].last_user_text.endswith("Implement it.\n\nbut skip step 3")

    assert (chat.turns, chat.shown["saved_options"]["permission_mode"]) == (["completed"], "edits")
    assert (agent_host.folder / "b").read_text() == "2\n"
    diff = "diff a\n@@ -0,0 +1 @@\n+1\ndiff b\n@@ -0,0 +1 @@\n+2\n"
    assert chat.items("tool")[-1].data["diff"] == diff


def test_a_steering_message_that_stop_drops_is_not_sent(agent_host, chat, agent, model):
    model.script = steps(agent.run("touch made"))
    first = chat.send("first")
    agent_host.request(chat)
    chat.send_now(second := chat.send("second"))
    chat.wait_for_states("delivered", "sending")
    chat.stop()
    chat.wait_for(status="idle", stopping=False)

    assert chat.states == ["delivered", "rejected"]
    agent_host.assert_goes_on(chat)
    assert model.requests[-1].user_texts == ["first", "again"]
    environment = chat.row.profile.environment({})
    found = [has_message(chat.row.conversation_id, str(m), environment) for m in (first, second)]
    assert found == [True, False]


def test_a_command_that_outlives_its_turn_is_shown_until_it_ends(agent_host, model):
    chat = agent_host.new_chat(permission_mode="full")
    command, pipe = agent_host.endless_command()
    model.script = steps(sandboxed(command, yield_time_ms=250), Text("Started"))
    agent_host.finish(chat, "serve")
    with pipe.open() as output:
        assert (chat.row.background_tasks, chat.items("tool")[0].state) == (1, "open")
        chat.stop()
        assert output.read() == ""
    chat.wait_for(stopping=False)
    assert (chat.row.background_tasks, chat.items("tool")[0].state) == (0, "interrupted")


def test_a_subagents_work_is_drawn_under_its_call(agent_host, chat, model):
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


def test_commands_inherit_neither_the_profiles_secrets_nor_what_the_user_filters(
    agent_host, chat, model
):
    configure(agent_host, 'shell_environment_policy.filters = {"BUN_*" = "exclude"}')
    model.script = steps(sandboxed("env"), Text("Done"))
    agent_host.finish(chat, "show")
    [told] = model.requests[-1].tool_results
    assert [each in told.text for each in ("CODEX_HOME=", DUMMY_KEY, "BUN_")] == [
        True,
        False,
        False,
    ]


def test_compact_is_a_command_and_a_wrong_effort_is_refused(agent_host, chat):
    chat.choose(effort="heroic")
    agent_host.finish(chat, "hello")
    assert agent_host.finish(chat, "/compact") == "completed"
    assert chat.states == ["delivered", "delivered"]
    assert chat.texts("status") == [
        "Codex refused “heroic”: gpt-6.1-sol has no such effort.",
        "Compacted the conversation.",
    ]


def test_a_broken_configuration_fails_the_start_rather_than_use_the_defaults(agent_host, chat):
    (home(agent_host) / "config.toml").write_text("model = ")
    chat.send("hello")
    chat.wait_for(status="error")
    assert chat.states == ["rejected"]
    assert "config.toml" in chat.shown["error"]["message"]


def test_a_thread_that_is_gone_is_said_to_be(agent_host, chat):
    agent_host.finish(chat, "hello")
    os.kill(chat.shown["pid"], signal.SIGKILL)
    chat.wait_until_at_rest()
    for stored in [
        *home(agent_host).glob("sessions/**/*.jsonl"),
        *home(agent_host).glob("*.sqlite*"),
    ]:
        stored.unlink()
    chat.send("again")
    chat.wait_for(status="error")
    assert (chat.failures, chat.states) == (["conversation_lost"], ["delivered", "rejected"])


@pytest.mark.parametrize("mode", ["ask", "plan", "edits"])
def test_the_users_configuration_does_not_loosen_the_mode(agent_host, model, mode):
    configure(agent_host, 'sandbox_mode = "danger-full-access"\napproval_policy = "never"')
    outside = agent_host.repository / ".git" / "made"
    model.script = steps(sandboxed(f"touch {outside} 2>/dev/null; true"), Text("Done"))
    assert agent_host.finish(agent_host.new_chat(permission_mode=mode), "touch it") == "completed"
    assert not outside.exists()
