import signal
import subprocess
from uuid import uuid4

import psutil
import pytest

from sessions_app.actions import workers
from sessions_app.actions.provider import leases
from sessions_app.models import Worker
from sessions_app.processes.process_tree import Root
from sessions_app.runtime.context import boot_id
from tests.runtime.interference import wait_for_sweeps
from tests.support.product import wait_until
from tests.support.providers.puppet import is_alive


def test_the_reaper_ends_the_providers_and_the_next_worker_settles_the_turn(
    worker_host, chat, puppets
):
    doomed = worker_host.start_worker_process()
    agent = chat.begin_turn()
    agent.linger()
    agent.ignore_sigterm()
    agent.spawn(new_session=True)
    agent.start_tool()
    agent.begin_text("Half ")
    agent.sync()
    agent.stream("an answer")
    wait_until(lambda: chat.texts("assistant") == ["Half an answer"], "the text to be stored")
    chat.send("counted on it")
    doomed.kill()
    wait_until(lambda: not puppets.survivors(), "the reaper to do its work")

    worker_host.start_worker(host_name="renamed")
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures) == (["failed"], ["worker_lost"])
    assert [(item.text, item.state) for item in chat.items("tool", "assistant")] == [
        ("Bash make", "interrupted"),
        ("Half an answer", "interrupted"),
    ]
    assert (chat.states, chat.starts) == (["delivered", "paused"], 1)
    wait_until(lambda: Worker.objects.get(pid=doomed.pid).stopped_at, "the worker's retirement")


def test_without_a_reaper_the_next_worker_ends_what_was_left(worker_host, puppets):
    doomed = worker_host.start_worker_process()
    unconfirmed, found, held = (
        worker_host.new_chat(),
        worker_host.new_chat(),
        worker_host.new_chat(),
    )
    agents = {chat: chat.warm() for chat in (unconfirmed, found, held)}
    for agent in agents.values():
        agent.linger()
        agent.spawn(keep_environment=False)
    held.hold()
    unconfirmed.send("unconfirmed")
    agents[unconfirmed].expect_message()
    found.send("found")
    agents[found].save_in_transcript(agents[found].expect_message())
    doomed.kill_with_reaper()
    agents[found].exit()  # so that only its session tells whose the grandchild is
    left = puppets.survivors()
    assert len(left) >= 5

    worker_host.start_worker()
    puppets.next().ready()
    unconfirmed.wait_until_at_rest()
    found.wait_until_at_rest()
    assert not any(map(is_alive, left))
    assert (unconfirmed.states, found.states) == (["unconfirmed"], ["delivered"])
    assert (held.starts, held.items()) == (2, [])


@pytest.mark.parametrize("want", ["send", "hold"])
def test_a_worker_killed_in_mid_spawn_is_cleaned_up_after_by_the_mark(
    worker_host, chat, puppets, want
):
    doomed = worker_host.start_worker_process("--hang-in-mid-spawn")
    chat.send("first") if want == "send" else chat.hold()
    orphan = puppets.next()
    orphan.linger()
    doomed.kill_with_reaper()
    assert (orphan.alive, chat.row.lease.state, chat.row.lease.pid) == (True, "reserved", None)

    worker_host.start_worker()
    agent = puppets.next()
    assert not orphan.alive
    agent.ready()
    chat.wait_for(phase="ready")
    agent.sync()
    assert (puppets.received, chat.failures) == (["first"] if want == "send" else [], [])


def test_a_frozen_worker_is_not_taken_for_dead(worker_host, chat):
    sleeper = worker_host.start_worker_process()
    agent = chat.begin_turn()
    agent.sync()
    worker_host.start_worker()
    sleeper.send_signal(signal.SIGSTOP)
    chat.expire_lease()
    wait_for_sweeps()
    assert (agent.alive, chat.starts) == (True, 1)
    assert chat.shown["error"]["code"] == "ownership_unknown"

    sleeper.send_signal(signal.SIGCONT)
    agent.end_turn()
    chat.wait_for(status="idle", owner_verdict="live")
    assert (chat.turns, chat.failures) == (["completed"], [])
    sleeper.kill()
    chat.wait_until_at_rest()


@pytest.mark.parametrize("doubt", ["pid reused", "rebooted", "none"])
def test_a_stored_pid_is_ended_only_if_it_is_provably_the_same_process(worker_host, chat, doubt):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as process:
        try:
            dead = uuid4()
            workers.register(dead, worker_host.repository.host_id, "laptop")
            chat.start()
            claim = leases.reserve(chat.id, dead, "old" if doubt == "rebooted" else boot_id()).claim
            started = Root.of(process.pid).started - (60 if doubt == "pid reused" else 0)
            leases.go_live(claim, process.pid, started)

            worker_host.start_worker()
            chat.wait_until_at_rest()
            assert (process.poll() is None) == (doubt != "none")
        finally:
            process.kill()


def test_a_reaper_that_dies_is_replaced(worker, clock):
    def reapers():
        children = filter(is_alive, psutil.Process().children())
        return [child for child in children if mark in child.cmdline()]

    mark = leases.worker_mark(worker.context.worker_id)
    [first] = wait_until(reapers, "the reaper")
    first.kill()
    wait_until(lambda: not is_alive(first), "the reaper to die")
    wait_for_sweeps()
    clock.advance(10)
    assert wait_until(reapers, "another reaper") != [first]
