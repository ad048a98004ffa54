import errno
from uuid import uuid4

import psutil
import pytest

from sessions_app.actions.chats import requests, viewings
from sessions_app.actions.provider import endings, recording, sync
from sessions_app.rules.refusals import Refusal
from tests.runtime.interference import pausing
from tests.support.product import wait_until
from tests.support.providers.puppet import is_alive

pytestmark = pytest.mark.usefixtures("worker")


def test_an_idle_provider_that_is_killed_leaves_nothing_in_the_transcript(chat):
    chat.warm().kill()
    chat.wait_until_at_rest()
    assert (chat.items(), chat.shown["status"], chat.starts) == ([], "idle", 1)


@pytest.mark.parametrize(
    "how",
    [{}, {"new_session": True}, {"keep_environment": False}],
    ids=["plain", "left the session", "dropped its environment"],
)
def test_an_exit_ends_a_grandchild_that_keeps_the_pipes_open(chat, how):
    agent = chat.warm()
    agent.ignore_sigterm()
    grandchild = agent.spawn(**how)
    agent.kill()
    chat.wait_until_at_rest()
    assert not is_alive(grandchild)


def test_an_exit_is_noticed_even_if_an_untraceable_process_keeps_the_pipes_open(chat):
    agent = chat.begin_turn()
    escaped = agent.spawn(new_session=True, keep_environment=False)
    agent.kill()
    chat.wait_until_at_rest()
    assert chat.turns == ["failed"]
    escaped.kill()
    wait_until(lambda: not is_alive(escaped), "our own clean-up")


def test_an_exit_spares_the_processes_of_other_chats(worker_host, chat):
    neighbour = worker_host.new_chat().warm()
    command = neighbour.spawn(new_session=True)
    chat.warm().kill()
    chat.wait_until_at_rest()
    assert neighbour.alive
    assert is_alive(command)


def test_an_exit_in_a_turn_fails_it_and_keeps_what_was_said(chat):
    agent = chat.begin_turn()
    agent.start_tool()
    agent.begin_text("Half ")
    agent.stream("an answer")
    agent.complain("out of \x1b[31mmemory\x1b[0m")
    agent.kill()
    chat.wait_until_at_rest()

    assert (chat.turns, chat.failures) == (["failed"], ["provider_process_exited"])
    assert chat.shown["error"]["message"].endswith("out of memory (killed by SIGKILL)")
    assert [(item.text, item.state) for item in chat.items("tool", "assistant")] == [
        ("Bash make", "interrupted"),
        ("Half an answer", "interrupted"),
    ]
    assert chat.row.error_item.data["again"] == str(chat.messages[0].id)


def test_half_a_frame_is_not_quoted_as_the_cause(chat):
    agent = chat.begin_turn()
    agent.write(b'{"type": "assistant", "message": {"cont')
    agent.kill()
    chat.wait_until_at_rest()
    assert chat.shown["error"]["message"] == "Claude exited unexpectedly: killed by SIGKILL."


def test_what_was_said_just_before_an_exit_is_all_recorded(chat):
    agent = chat.begin_turn()
    agent.sync()
    with pausing(sync, "changing_as_owner") as reached:
        agent.say_text("0")
        reached()
        for number in range(1, 150):
            agent.say_text(str(number))
        agent.end_turn()
        agent.exit(0)
    chat.wait_until_at_rest()
    assert chat.texts("assistant") == list(map(str, range(150)))
    assert (chat.turns, chat.failures) == (["completed"], [])


def test_an_exit_between_the_acknowledgement_and_the_turn_is_an_error_of_the_chat(chat):
    agent = chat.warm()
    chat.send("first")
    agent.move_message(agent.expect_message(), "queued")
    chat.wait_for_states("delivered")
    assert chat.shown["status"] == "working"
    agent.exit()
    chat.wait_until_at_rest()
    assert (chat.shown["status"], chat.failures) == ("error", ["provider_process_exited"])
    assert (chat.turns, chat.items("turn"), chat.row.pending_turn_start) == ([], [], False)


def test_a_message_that_was_read_and_not_acknowledged_is_never_sent_again(chat, puppets):
    chat.hold()
    agent = puppets.next().ready()
    message = chat.send("risky")
    agent.expect_message()
    agent.save_in_transcript(str(uuid4()), "risky")  # equal text is no proof
    agent.kill()

    successor = puppets.next().ready()
    chat.wait_for(phase="ready", pid=successor.pid)
    successor.sync()
    assert (chat.states, chat.shown["status"], successor.received) == (["unconfirmed"], "error", [])
    again = chat.retry(message)
    assert successor.expect_message() == str(again)


def test_our_id_in_the_agents_transcript_proves_delivery(chat):
    agent = chat.warm()
    chat.send("first")
    agent.save_in_transcript(agent.expect_message())
    agent.kill()
    chat.wait_until_at_rest()
    assert (chat.states, chat.failures) == (["delivered"], ["provider_process_exited"])


@pytest.mark.parametrize("size", [10, 500_000], ids=["in the pipe", "overflowing the pipe"])
def test_a_message_that_was_never_read_goes_to_the_next_provider(chat, puppets, size):
    agent = chat.warm()
    agent.sync()
    agent.stop_reading()
    chat.send("x" * size)
    chat.wait_for_states("sending")
    agent.kill()
    chat.wait_for(fence=3)

    successor = puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (agent.received, successor.received) == ([], ["x" * size])
    assert (chat.states, chat.failures, len(chat.items("user"))) == (["delivered"], [], 1)


def test_a_provider_that_dies_between_a_messages_storing_and_writing_loses_nothing(chat, puppets):
    agent = chat.warm()
    agent.sync()
    with pausing(sync, "move") as reached:
        chat.send("first")
        reached()
        agent.kill()
        agent.wait_until_gone()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (puppets.received, chat.failures) == (["first"], [])


def test_a_message_sent_while_an_idle_exit_is_being_settled_starts_a_provider(chat, puppets):
    agent = chat.warm()
    with pausing(endings, "settle") as reached:
        agent.kill()
        reached()
        chat.send("first")
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert puppets.received == ["first"]


def test_the_queue_waits_after_an_exit_whatever_starts_a_provider(chat, puppets):
    chat.hold()
    agent = chat.begin_turn()
    chat.send("counted on it")
    agent.kill()
    successor = puppets.next().ready()
    chat.wait_for(phase="ready", pid=successor.pid)
    successor.sync()
    assert (chat.states, successor.received) == (["delivered", "paused"], [])
    assert chat.shown["error"]["code"] == "provider_process_exited"


def test_an_exit_interrupts_an_approval_and_a_late_answer_is_refused(worker_host, chat):
    agent = chat.begin_turn()
    agent.ask_approval()
    chat.wait_for(status="needs_input")
    agent.kill()
    chat.wait_until_at_rest()
    chat.warm()
    with pytest.raises(Refusal) as refused:
        requests.answer_request(worker_host.requester, chat.row.requests.get().id, "allow")
    assert (refused.value.code, chat.items("request")[0].state) == ("request_stale", "interrupted")


def test_a_held_chat_is_restarted_once(chat, puppets):
    chat.hold()
    for _ in range(2):
        agent = puppets.next().ready()
        chat.wait_for(phase="ready", pid=agent.pid)
        agent.kill()
    chat.wait_for(fence=4)
    chat.wait_until_at_rest()
    assert (chat.starts, chat.items()) == (2, [])


@pytest.mark.parametrize("earned_by", ["a completed turn", "a send"])
def test_another_restart_can_be_earned(chat, puppets, earned_by):
    agent = chat.warm()
    chat.hold()
    agent.kill()
    agent = puppets.next().ready()
    if earned_by == "a send":
        chat.send("first")
        agent.begin_turn()
    else:
        chat.wait_for(phase="ready", pid=agent.pid)
        agent.announce_turn()
        agent.end_turn()
    agent.kill()
    puppets.next()
    assert chat.starts == 3


def test_an_exit_is_noticed_though_the_worker_is_out_of_files_just_then(worker, chat, monkeypatch):
    agent = chat.begin_turn()
    left = agent.spawn(new_session=True)
    shortages, pids = [OSError(errno.EMFILE, "Too many open files")], psutil.pids

    def pids_after_a_shortage():
        if shortages:
            raise shortages.pop()
        return pids()

    monkeypatch.setattr(psutil, "pids", pids_after_a_shortage)
    agent.kill()
    chat.wait_for(status="error")
    assert not shortages
    assert not is_alive(left)


def test_an_acknowledgement_outlasts_a_fault_beside_it(worker, chat, errors, monkeypatch):
    agent = chat.warm()
    chat.send("first")
    monkeypatch.setattr(recording, "_store_text", lambda *_: 1 / 0)
    agent.say(
        {"type": "command_lifecycle", "command_uuid": agent.expect_message(), "state": "started"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hi"}]}},
    )
    chat.wait_until_at_rest()
    assert chat.states == ["delivered"]
    errors.clear()


def test_typing_does_not_respawn_a_provider_that_keeps_dying_once_ready(worker, chat, puppets):
    viewing = chat.hold()
    for _ in range(2):
        agent = puppets.next().ready()
        chat.wait_for(phase="ready", pid=agent.pid)
        agent.exit()
    chat.wait_until_at_rest()
    viewings.hold(viewing, chat.id, typed=True)
    chat.wait_until_looked_at()
    assert chat.starts == 2
