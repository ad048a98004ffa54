import pytest

from sessions_app.actions.chats.options import options_in_use
from tests.runtime.worker_host import LONG
from tests.support.product import wait_until


@pytest.fixture
def chat(worker_host, worker):
    return worker_host.new_chat(model="opus")


@pytest.fixture
def agent(chat, puppets):
    """Ready, with a message held for it, and yet to answer for the saved model."""
    chat.send("first")
    return puppets.next().ready()


def test_nothing_is_stored_about_the_provider_until_it_reports(worker_host, worker, puppets):
    chat = worker_host.new_chat()
    chat.start()
    agent = puppets.next()
    chat.wait_until_seen(agent)
    assert (chat.row.catalog, chat.row.reported_options) == ({}, {})

    agent.ready(models=[{"value": "opus"}], current_permission_mode="default")
    agent.reply(agent.expect("get_settings"), applied={"model": "opus"})
    chat.wait_for(reported_options={"permission_mode": "ask", "model": "opus"})
    assert [model["value"] for model in chat.row.catalog["models"]] == ["opus"]
    assert chat.row.saved_options == {"permission_mode": "ask"}


def test_saved_options_are_restored_before_the_first_message(worker_host, worker, puppets):
    chat = worker_host.new_chat(model="opus", effort="high", permission_mode="plan")
    chat.send("first")
    agent = puppets.next().ready()
    assert agent.flag("permission-mode") == "plan"
    agent.expect("apply_flag_settings")  # our own
    agent.expect("get_settings")
    model, effort = agent.expect("set_model"), agent.expect("apply_flag_settings")
    agent.reply(effort)
    agent.reply(agent.expect("get_settings"), applied={"effort": "high"})
    chat.wait_for(reported_options={"effort": "high"})
    agent.sync()
    assert (agent.received, chat.shown["phase"]) == ([], "starting")

    agent.reply(model)
    agent.expect_message()
    assert chat.row.reported_options == {"model": "opus", "effort": "high"}


def test_a_slow_start_does_not_use_up_a_restores_time(chat, puppets, clock):
    chat.send("first")
    agent = puppets.next()
    chat.wait_until_seen(agent)
    clock.advance(LONG)
    agent.ready().expect("set_model")
    agent.sync()
    assert (agent.received, chat.row.skipped_options) == ([], [])


def test_an_unanswered_restore_is_skipped_and_tried_at_the_next_start(chat, agent, puppets, clock):
    agent.reply(agent.expect("get_settings"), applied={"model": "haiku"})
    agent.expect("set_model")
    clock.advance(LONG)
    agent.answer()
    chat.wait_for_turns("completed")
    assert (options_in_use(chat.row)["model"], chat.failures) == ("haiku", [])
    assert "did not confirm “opus”" in chat.texts("status")[0]

    agent.exit()
    chat.wait_until_at_rest()
    chat.start()
    assert puppets.next().ready().expect("set_model")["model"] == "opus"


def test_a_skipped_choice_outlasts_a_clear_and_a_change_to_another_option(chat, agent, clock):
    agent.expect("set_model")
    clock.advance(LONG)
    agent.begin_turn().say({"type": "conversation_reset"})
    agent.end_turn()
    chat.choose(permission_mode="plan")
    agent.reply(agent.expect("set_permission_mode"))
    chat.wait_for(epoch=1, reported_options={"permission_mode": "plan"})
    assert chat.row.saved_options == {"model": "opus", "permission_mode": "plan"}


def test_a_late_answer_to_a_skipped_restore_counts(chat, agent, clock):
    restore = agent.expect("set_model")
    clock.advance(LONG)
    agent.expect_message()
    agent.reply(restore)
    chat.wait_for(reported_options={"model": "opus"})
    assert chat.row.skipped_options == []


def test_a_refused_restore_drops_the_choice_and_lets_the_message_go(chat, agent):
    agent.refuse(agent.expect("set_model"), "No such model.")
    agent.expect_message()
    assert "model" not in chat.row.saved_options
    assert chat.texts("status") == ["Claude refused “opus”: No such model."]


@pytest.mark.parametrize("old_answer", ["taken", "refused", "none", "skipped"])
def test_the_users_change_overtakes_a_restore(chat, agent, clock, old_answer):
    restore, report = agent.expect("set_model"), agent.expect("get_settings")
    if old_answer == "skipped":
        clock.advance(LONG)
        agent.answer()
    chat.choose(model="sonnet")
    chat.send("second")
    change = agent.expect("set_model")
    agent.reply(report, applied={"model": "haiku"})
    if old_answer == "taken":
        agent.reply(restore)
    elif old_answer == "refused":
        agent.refuse(restore, "No such model.")
    chat.wait_until_seen(agent)
    assert agent.received == (["first"] if old_answer == "skipped" else [])

    agent.reply(change)
    agent.expect_message()
    assert chat.row.saved_options["model"] == chat.row.reported_options["model"] == "sonnet"
    assert chat.row.skipped_options == []


def test_only_the_last_of_several_changes_opens_the_gate(worker_host, worker):
    chat = worker_host.new_chat()
    agent = chat.warm()
    changes = []
    for mode in ("plan", "full", "plan"):
        chat.choose(permission_mode=mode)
        changes.append(agent.expect("set_permission_mode"))
    chat.send("first")
    agent.reply(changes[0])
    agent.reply(changes[1])
    chat.wait_for(reported_options={"permission_mode": "full"})
    chat.wait_until_seen(agent)
    assert agent.received == []
    agent.reply(changes[2])
    agent.expect_message()


def test_no_turn_runs_under_a_looser_mode_that_the_provider_would_not_leave(
    worker_host, worker, puppets, clock
):
    chat = worker_host.new_chat(permission_mode="full")
    loose = chat.warm()
    chat.choose(permission_mode="plan")
    chat.send("first")
    loose.expect("set_permission_mode")
    clock.advance(LONG)

    strict = puppets.next().ready()
    strict.expect_message()
    assert (loose.alive, loose.received) == (False, [])
    assert (strict.flag("permission-mode"), chat.failures) == ("plan", [])


def test_a_mode_in_doubt_does_not_cut_the_running_turn(worker_host, worker, clock):
    chat = worker_host.new_chat()
    agent = chat.begin_turn()
    chat.choose(permission_mode="plan")
    agent.expect("set_permission_mode")
    clock.advance(LONG)
    wait_until(lambda: chat.row.skipped_options, "the change to be skipped")
    agent.sync()
    agent.end_turn()
    chat.wait_until_at_rest()
    assert chat.turns == ["completed"]
