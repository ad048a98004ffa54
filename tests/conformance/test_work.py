"""What every agent must do. Starting one is most of a test's cost, so each test is a story."""

from uuid import UUID

import pytest

from sessions_app.actions.chats import attachments
from sessions_app.rules.refusals import Refusal
from tests.support.images import png
from tests.support.model_api.model_script import Pause, Text, Thinking, steps
from tests.support.product import wait_until


def test_an_answer_streams_with_its_reasoning_plan_and_usage(agent_host, chat, agent, model):
    pause = Pause()
    model.script = steps(
        agent.plan_step("Greet"), [Thinking("Be ", "kind."), Text("Hel", pause, "lo ✓")]
    )
    chat.send("greet me")
    wait_until(lambda: chat.texts("assistant") == ["Hel"], "the first of the answer")
    assert (chat.shown["status"], chat.states) == ("working", ["delivered"])
    pause.release()

    assert agent_host.finish(chat) == "completed"
    assert chat.texts("reasoning", "assistant", "status") == ["Be kind.", "Hello ✓"]
    assert {item.state for item in chat.items("reasoning", "assistant", "tool")} == {"done"}
    [plan], [turn] = chat.items("tool"), chat.items("turn")
    assert plan.data["todos"] == [{"text": "Greet", "state": "in_progress"}]
    assert (turn.data["input_tokens"], turn.data["output_tokens"]) == (240, 14)
    assert 0 < wait_until(lambda: chat.row.context_used, "the share of context") < 1


def test_edits_ask_first_until_they_are_always_allowed(agent_host, chat, agent, model):
    model.script = steps(*agent.edit(agent_host.notes, "two", "2"), Text("Done"))
    chat.send("edit it")
    asked = agent_host.request(chat).item.data
    assert asked["subject"] == "notes.txt"
    assert asked["always"].endswith("by switching the chat to Accept edits")
    assert "-two\n+2\n" in asked["diff"]
    agent_host.answer(chat, "deny")
    agent_host.finish(chat)
    assert agent_host.notes.read_text() == "one\ntwo\nthree\n"

    chat.send("please")
    agent_host.answer(chat, "allow_always")
    assert agent_host.finish(chat) == "completed"
    edit = chat.items("tool")[-1]
    assert (edit.state, edit.data["added"], edit.data["removed"]) == ("done", 1, 1)
    assert chat.shown["saved_options"]["permission_mode"] == "edits"

    model.script = steps(*agent.edit(agent_host.notes, "three", "3"), Text("Done"))
    assert agent_host.finish(chat, "and the next") == "completed"
    assert agent_host.notes.read_text() == "one\n2\n3\n"
    assert not (agent_host.repository / "notes.txt").exists()

    outside = agent_host.repository / ".git" / "description"
    outside.write_text(before := "shop\n")
    model.script = steps(*agent.edit(outside, before.strip(), "changed"), Text("Done"))
    chat.send("now git's own")
    agent_host.answer(chat, "deny")
    chat.stop()
    chat.wait_for(status="idle")
    assert outside.read_text() == before


def test_a_command_runs_only_once_it_is_allowed(agent_host, chat, agent, model):
    command = "touch made && echo printed && exit 3"
    model.script = lambda request: (
        agent.run(command)
        if request.last_user_text == "run it" and not request.tool_results
        else Text("Done")
    )
    chat.send("run it")
    assert agent_host.answer(chat, "deny", note="Use a pencil").item.data["subject"] == command
    assert agent_host.finish(chat) == "completed"
    assert not (agent_host.folder / "made").exists()
    assert "Use a pencil" in str(model.requests[-1].body)

    chat.send("run it")
    agent_host.answer(chat, "allow")
    assert agent_host.finish(chat) == "completed"
    assert (agent_host.folder / "made").exists()
    ran = chat.items("tool")[-1]
    assert (ran.state, ran.data["tool"], ran.data["exit_code"]) == ("failed", "command", 3)
    assert ran.data["output"].strip() == "printed"


def test_planning_changes_nothing(agent_host, agent, model):
    chat = agent_host.new_chat(permission_mode="plan")
    model.script = steps(*agent.edit(agent_host.notes, "two", "2"), Text("Done"))
    chat.send("edit it")
    wait_until(lambda: chat.row.status != "working" and chat.turns, "the turn to end or to ask")
    assert agent_host.notes.read_text() == "one\ntwo\nthree\n"
    assert chat.shown["reported_options"]["permission_mode"] == "plan"


def test_a_later_provider_has_the_conversation_and_the_options(agent_host, chat, agent, model):
    agent_host.finish(chat, "the word is heron")
    chosen, asked_for = agent.other_model
    assert chosen in [offered["value"] for offered in chat.row.catalog["models"]]
    chat.choose(model=chosen, effort="high")
    agent_host.finish(chat, "and its colour is grey")
    first = model.requests[-1]
    agent_host.configure()  # which ends an idle provider
    chat.wait_until_at_rest()

    agent_host.assert_goes_on(chat, "the word is heron", "and its colour is grey")
    assert chat.starts == 2
    for request in (first, model.requests[-1]):
        assert request.model.startswith(asked_for)
        assert "effort': 'high'" in str(request.body)
    assert len(chat.items("assistant")) == 3
    assert [item.text for item in chat.items("status") if item.data["warning"]] == []


def test_attachments_reach_the_model_and_megabytes_come_back(agent_host, chat, model):
    def upload(name, content):
        return UUID(
            attachments.upload(agent_host.worker_host.requester, name, name, content=content)["id"]
        )

    answer = "🐋 whale " * 300_000
    model.script = steps(Text(answer))
    chat.send("look", attachment_ids=[upload("dot.png", png()), upload("my notes.txt", b"Hello")])
    assert agent_host.finish(chat) == "completed"

    sent = str(model.requests[-1].body)
    assert "image/png" in sent or "image/jpeg" in sent
    assert "my notes.txt" in sent
    assert chat.texts("assistant") == [answer]


def test_a_message_sent_now_joins_the_turn_or_is_told_to_wait(agent_host, chat, agent, model):
    model.script = lambda request: (
        Text("Done") if len(model.requests) > 1 else agent.run("touch made")
    )
    chat.send("first")
    agent_host.request(chat)
    second = chat.send("second")
    if chat.row.can_steer:
        chat.send_now(second)
        chat.wait_for_states("delivered", "sending")
    else:
        with pytest.raises(Refusal, match="takes no message during a turn"):
            chat.send_now(second)
    agent_host.answer(chat, "allow")

    chat.wait_for_states("delivered", "delivered")
    agent_host.finish(chat)
    assert chat.turns == ["completed"] * (1 if chat.row.can_steer else 2)
    assert str(model.requests[-1].user_texts + model.requests[-1].tool_results).count("second") == 1
