"""What every agent must do. Starting one is most of a test's cost, so each test is a story."""

from uuid import UUID

import pytest

from sessions_app.actions import attachments
from sessions_app.rules.refusals import Refusal
from tests.support.images import png
from tests.support.model_script import Pause, Text, Thinking, steps
from tests.support.product import wait_until


def test_an_answer_streams_with_its_reasoning_plan_and_usage(desk, chat, agent, model):
    pause = Pause()
    model.script = steps(
        agent.plan_step("Greet"), [Thinking("Be ", "kind."), Text("Hel", pause, "lo ✓")]
    )
    chat.send("greet me")
    wait_until(lambda: chat.texts("assistant") == ["Hel"], "the first of the answer")
    assert (chat.shown["status"], chat.states) == ("working", ["delivered"])
    pause.release()

    assert desk.finish(chat) == "completed"
    assert chat.texts("reasoning", "assistant", "status") == ["Be kind.", "Hello ✓"]
    assert {item.state for item in chat.items("reasoning", "assistant", "tool")} == {"done"}
    [plan], [turn] = chat.items("tool"), chat.items("turn")
    assert plan.data["todos"] == [{"text": "Greet", "state": "in_progress"}]
    # OpenCode counts only the last of a turn's calls to the model.
    assert (turn.data["input_tokens"], turn.data["output_tokens"]) in [(240, 14), (120, 7)]
    assert 0 < wait_until(lambda: chat.row.context_used, "the share of context") < 1


def test_edits_ask_first_until_they_are_always_allowed(desk, chat, agent, model):
    model.script = steps(*agent.edit(desk.notes, "two", "2"), Text("Done"))
    chat.send("edit it")
    asked = desk.request(chat).item.data
    assert asked["subject"] == "notes.txt"
    assert asked["always"].endswith("by switching the chat to Accept edits")
    assert "-two\n+2\n" in asked["diff"]
    desk.answer(chat, "deny")
    desk.finish(chat)
    assert desk.notes.read_text() == "one\ntwo\nthree\n"

    chat.send("please")
    desk.answer(chat, "allow_always")
    assert desk.finish(chat) == "completed"
    edit = chat.items("tool")[-1]
    assert (edit.state, edit.data["added"], edit.data["removed"]) == ("done", 1, 1)
    assert chat.shown["saved_options"]["permission_mode"] == "edits"

    model.script = steps(*agent.edit(desk.notes, "three", "3"), Text("Done"))
    assert desk.finish(chat, "and the next") == "completed"
    assert desk.notes.read_text() == "one\n2\n3\n"
    assert not (desk.repository / "notes.txt").exists()

    outside = desk.repository / ".git" / "description"
    outside.write_text(before := "shop\n")
    model.script = steps(*agent.edit(outside, before.strip(), "changed"), Text("Done"))
    chat.send("now git's own")
    desk.answer(chat, "deny")
    chat.stop()
    chat.wait_for(status="idle")
    assert outside.read_text() == before


def test_a_command_runs_only_once_it_is_allowed(desk, chat, agent, model):
    command = "touch made && echo printed && exit 3"
    model.script = lambda request: (
        agent.run(command)
        if request.last_user_text == "run it" and not request.tool_results
        else Text("Done")
    )
    chat.send("run it")
    assert desk.answer(chat, "deny", note="Use a pencil").item.data["subject"] == command
    assert desk.finish(chat) == "completed"
    assert not (desk.folder / "made").exists()
    assert "Use a pencil" in str(model.requests[-1].body)

    chat.send("run it")
    desk.answer(chat, "allow")
    assert desk.finish(chat) == "completed"
    assert (desk.folder / "made").exists()
    ran = chat.items("tool")[-1]
    assert (ran.state, ran.data["tool"], ran.data["exit_code"]) == ("failed", "command", 3)
    assert ran.data["output"].strip() == "printed"


def test_planning_changes_nothing(desk, agent, model):
    chat = desk.new_chat(permission_mode="plan")
    model.script = steps(*agent.edit(desk.notes, "two", "2"), Text("Done"))
    chat.send("edit it")
    wait_until(lambda: chat.row.status != "working" and chat.turns, "the turn to end or to ask")
    assert desk.notes.read_text() == "one\ntwo\nthree\n"
    assert chat.shown["reported_options"]["permission_mode"] == "plan"


def test_a_later_provider_has_the_conversation_and_the_options(desk, chat, agent, model):
    desk.finish(chat, "the word is heron")
    chosen, asked_for = agent.other_model
    assert chosen in [offered["value"] for offered in chat.row.catalog["models"]]
    chat.choose(model=chosen, effort="high")
    desk.finish(chat, "and its colour is grey")
    first = model.requests[-1]
    desk.configure()  # which ends an idle provider
    chat.wait_until_at_rest()

    desk.assert_goes_on(chat, "the word is heron", "and its colour is grey")
    assert chat.starts == 2
    for request in (first, model.requests[-1]):
        assert request.model.startswith(asked_for)
        assert "effort': 'high'" in str(request.body)
    assert len(chat.items("assistant")) == 3
    assert [item.text for item in chat.items("status") if item.data["warning"]] == []


def test_attachments_reach_the_model_and_megabytes_come_back(desk, chat, model):
    def upload(name, content):
        return UUID(attachments.upload(desk.stage.asker, name, name, content=content)["id"])

    answer = "🐋 whale " * 300_000
    model.script = steps(Text(answer))
    chat.send("look", attachment_ids=[upload("dot.png", png()), upload("my notes.txt", b"Hello")])
    assert desk.finish(chat) == "completed"

    sent = str(model.requests[-1].body)
    assert "image/png" in sent or "image/jpeg" in sent
    assert "my notes.txt" in sent
    assert chat.texts("assistant") == [answer]


def test_a_message_sent_now_joins_the_turn_or_is_told_to_wait(desk, chat, agent, model):
    model.script = lambda request: (
        Text("Done") if len(model.requests) > 1 else agent.run("touch made")
    )
    chat.send("first")
    desk.request(chat)
    second = chat.send("second")
    if chat.row.can_steer:
        chat.send_now(second)
        chat.wait_for_states("delivered", "sending")
    else:
        with pytest.raises(Refusal, match="takes no message during a turn"):
            chat.send_now(second)
    desk.answer(chat, "allow")

    chat.wait_for_states("delivered", "delivered")
    desk.finish(chat)
    assert chat.turns == ["completed"] * (1 if chat.row.can_steer else 2)
    assert str(model.requests[-1].user_texts + model.requests[-1].tool_results).count("second") == 1
