from pathlib import Path

import psutil
import pytest

from sessions_app.actions.chats import viewings
from sessions_app.models import Viewing
from sessions_app.runtime.provider.run import RETRY_PROMPT
from tests.runtime.worker_host import LONG
from tests.support.repositories import write_script


def test_an_exit_in_mid_start_rejects_every_held_message_in_the_providers_words(
    worker, chat, puppets
):
    chat.send("one")
    chat.send("two")
    agent = puppets.next()
    agent.complain("bad config in line 3\n")
    agent.exit(7)
    chat.wait_until_at_rest()

    cause = "Claude could not start: bad config in line 3 (exit code 7)"
    assert [(m.state, m.cause) for m in chat.messages] == [("rejected", cause)] * 2
    assert chat.shown["error"] == {
        "code": "owner_restart_failed",
        "kind": "failed",
        "message": cause,
        "owner_verdict": "exited",
    }
    assert (chat.texts("status", "turn"), chat.turns) == ([cause], [])
    assert (chat.starts, agent.received) == (1, [])


def test_a_provider_that_says_why_it_cannot_run_is_ended_and_quoted(worker, chat, puppets):
    chat.send("one")
    agent = puppets.next()
    agent.linger()
    agent.complain("some noise")
    agent.refuse(agent.expect("initialize"), "Your plan does not include this.")
    chat.wait_until_at_rest()
    assert not agent.alive
    assert chat.messages[0].cause == "Claude could not start: Your plan does not include this."


def test_a_failed_start_reads_alike_whoever_asked_for_it(worker_host, worker, puppets):
    viewed, sent, recovered = worker_host.new_chat(), worker_host.new_chat(), worker_host.new_chat()
    agent = recovered.warm()
    recovered.hold()
    for chat, ask in [
        (viewed, viewed.hold),
        (sent, lambda: sent.send("x")),
        (recovered, agent.kill),
    ]:
        ask()
        puppets.next().kill()
        chat.wait_until_at_rest()
        assert chat.texts("status") == ["Claude could not start: killed by SIGKILL."]


def test_a_missing_program_is_named(worker_host, chat):
    missing = str(worker_host.folder / "no-claude")
    worker_host.start_worker(agent_paths={"claude": missing})
    chat.send("one")
    chat.wait_until_at_rest()
    assert chat.states == ["rejected"]
    assert missing in chat.shown["error"]["message"]


def test_a_missing_folder_is_named_and_retry_works_once_it_is_back(
    worker_host, worker, chat, puppets
):
    folder = Path(worker_host.worktree.path)
    folder.rmdir()
    message = chat.send("one")
    chat.wait_until_at_rest()
    assert f"the folder {folder} was gone" in chat.messages[0].cause

    folder.mkdir()
    chat.retry(message)
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (chat.states, chat.shown["error"]) == (["rejected", "delivered"], None)
    assert puppets.received == ["one"]


def test_a_running_agent_gets_no_message_once_its_folder_is_gone(
    worker_host, worker, chat, puppets
):
    chat.warm()
    folder = Path(worker_host.worktree.path)
    folder.rmdir()
    chat.send("one")
    chat.wait_until_at_rest()
    assert (chat.states, puppets.received) == (["rejected"], [])
    assert f"{folder} was gone" in chat.messages[0].cause


@pytest.mark.parametrize("script", ["#!/bin/sh\nexit 3", "not a program"])
def test_failed_starts_leave_no_pipe_open(worker_host, chat, script):
    def pipes():
        descriptors = Path("/dev/fd").iterdir()
        return sum(descriptor.is_fifo() for descriptor in descriptors)

    program = write_script(worker_host.folder / "claude", "")
    program.write_text(script)
    worker_host.start_worker(agent_paths={"claude": str(program)})
    before, children = pipes(), psutil.Process().children()
    for _ in range(3):
        chat.send("one")
        chat.wait_until_at_rest()
    assert (chat.starts, chat.failures) == (3, ["owner_restart_failed"] * 3)
    assert pipes() <= before
    assert set(psutil.Process().children()) <= set(children)


def test_a_hold_whose_start_failed_still_holds_and_starts_nothing_more(worker, chat, puppets):
    viewing = chat.hold()
    puppets.next().exit()
    chat.wait_until_at_rest()
    viewings.hold(viewing, chat.id, typed=True)
    chat.hold()
    chat.wait_until_at_rest()
    assert (chat.starts, chat.failures) == (1, ["owner_restart_failed"])
    assert Viewing.objects.holding().filter(id=viewing).exists()

    chat.warm()
    assert (chat.shown["status"], chat.shown["error"]) == ("idle", None)


def test_a_provider_that_dies_as_soon_as_it_is_ready_gets_one_start_for_a_send(
    worker, chat, puppets
):
    chat.send("one")
    agent = puppets.next()
    handshake = agent.expect("initialize")
    agent.stop_reading()
    agent.reply(handshake)
    chat.wait_for_states("sending")
    agent.exit()
    chat.wait_for_states("rejected")
    chat.wait_until_at_rest()
    assert (chat.starts, chat.failures) == (1, ["provider_process_exited"])


def test_signed_out_says_how_to_sign_in_and_retry_uses_a_fresh_process(worker_host, chat, puppets):
    worker_host.start_worker({"end_of_input_grace": LONG})
    chat.hold()
    signed_out = chat.begin_turn()
    signed_out.linger()
    signed_out.fail_turn("Not logged in", "authentication_failed")
    chat.wait_for(status="error")
    assert chat.failures == ["signed_out"]
    assert "Not logged in\nSign it in, then retry." in chat.shown["error"]["message"]

    chat.retry(chat.messages[0].id)  # while the old process is still there
    chat.wait_until_looked_at()
    signed_out.exit(0)
    fresh = puppets.next().ready().answer()
    chat.wait_for_turns("failed", "completed")
    assert (signed_out.received, fresh.received) == (["first"], [RETRY_PROMPT])


def test_a_signed_out_provider_is_not_kept_warm(worker, chat):
    chat.hold()
    chat.begin_turn().fail_turn("Not logged in", "authentication_failed")
    chat.wait_until_at_rest()
    assert (chat.starts, chat.failures) == (1, ["signed_out"])


@pytest.mark.parametrize("end", ["exit", "stop"])
def test_a_turn_that_the_agent_began_in_mid_start_ends_with_it(worker_host, worker, puppets, end):
    chat = worker_host.new_chat(model="opus")
    chat.start()
    agent = puppets.next().ready()
    agent.expect("set_model")
    agent.announce_turn()
    chat.wait_for(status="working", phase="starting")
    agent.exit() if end == "exit" else chat.stop()
    chat.wait_until_at_rest()
    assert chat.turns == ["failed" if end == "exit" else "stopped"]
    assert chat.failures == (["owner_restart_failed"] if end == "exit" else [])
