"""Workers that are full, that share a host, and that drain."""

import pytest

from sessions_app.actions import fleet, workers
from sessions_app.models import Worker
from tests.runtime.interference import refusing_writes, wait_for_sweeps
from tests.support import records
from tests.support.product import wait_until


def row_of(worker):
    return Worker.objects.get(id=worker.context.worker_id)


def test_messages_wait_visibly_for_a_full_worker_and_go_oldest_first(stage, puppets):
    stage.start_worker(capacity=1)
    busy, *waiting = [stage.new_chat() for _ in range(4)]
    agent = busy.begin_turn()
    for number, chat in enumerate(waiting):
        chat.send(str(number))
    revision = waiting[0].row.revision
    wait_for_sweeps()
    assert (puppets.started, waiting[0].row.revision) == (1, revision)
    assert waiting[0].shown["waiting_on"]["code"] == "at_capacity"

    agent.end_turn()
    for chat in waiting:
        previous, agent = agent, puppets.next()
        assert not previous.alive
        agent.ready().answer()
        chat.wait_for_turns("completed")
    assert puppets.received == ["first", "0", "1", "2"]


def test_room_is_made_from_one_idle_provider_and_a_held_one_goes_last(stage, puppets):
    stage.start_worker(capacity=2)
    held, spare, third, fourth = [stage.new_chat() for _ in range(4)]
    held_agent, spare_agent = held.warm(), spare.warm()
    held.hold()
    fourth.hold()  # a mere wish, which ends no one
    wait_for_sweeps()
    assert (puppets.started, held_agent.alive, spare_agent.alive) == (2, True, True)

    third.begin_turn()
    wait_for_sweeps()
    assert (held_agent.alive, spare_agent.alive) == (True, False)
    fourth.begin_turn()
    assert (held_agent.alive, held.failures) == (False, [])


def test_two_workers_share_a_hosts_chats(stage):
    both = [stage.start_worker(capacity=1), stage.start_worker(capacity=1)]
    chats = [stage.new_chat(), stage.new_chat()]
    for chat in chats:
        chat.begin_turn()
    assert {chat.row.lease.worker_id for chat in chats} == {w.context.worker_id for w in both}


def test_a_draining_worker_finishes_its_turn_and_hands_everything_over(stage, puppets):
    old = stage.start_worker()
    working, held, new_chat = [stage.new_chat() for _ in range(3)]
    agent, idle = working.begin_turn(), held.warm()
    held.hold()
    working.send("second")
    fleet.drain(row_of(old))
    idle.wait_until_gone()
    new_chat.send("new")
    wait_for_sweeps()
    assert "draining" in new_chat.shown["waiting_on"]["message"]
    assert (puppets.started, agent.alive, row_of(old).state) == (2, True, "draining")

    agent.end_turn()
    wait_until(lambda: row_of(old).stopped_at, "the worker to stop")
    assert (agent.received, working.states) == (["first"], ["delivered", "queued"])

    stage.start_worker()
    for successor in [puppets.next() for _ in range(3)]:
        successor.ready()
        if successor.pid != wait_until(lambda: held.shown["pid"], "the held chat's provider"):
            successor.answer()
    working.wait_for_turns("completed", "completed")
    new_chat.wait_for_turns("completed")
    assert working.failures == held.failures == []


def test_a_worker_reports_its_agents_and_their_memory(stage, chat):
    worker = stage.start_worker({"heartbeat": 0.05}, capacity=3)
    chat.begin_turn()
    wait_until(lambda: row_of(worker).provider_memory, "a heartbeat")
    [host] = fleet.describe_hosts()
    [shown] = host["workers"]
    [provider] = shown["providers"]
    assert (host["state"], shown["capacity"], shown["agents"][0]) == ("online", 3, "claude")
    assert (provider["chat"], provider["status"]) == (str(chat.id), "working")
    assert shown["memory_bytes"] > provider["memory_bytes"] > 2**20


# A heartbeat only updates rows, which a full disk may still allow.
@pytest.mark.parametrize("refused", [("INSERT", "UPDATE", "DELETE"), ("INSERT",)])
def test_a_worker_that_can_store_nothing_ends_its_providers_and_keeps_their_output(
    stage, chat, errors, refused
):
    worker = stage.start_worker({"heartbeat": 0.05}, offline_seconds=1.5)
    agent = chat.begin_turn()
    with refusing_writes(worker, refused):
        agent.say_text("So far")
        agent.wait_until_gone()
    chat.wait_until_at_rest()
    assert (chat.texts("assistant"), chat.failures) == (["So far"], ["cut_off"])
    assert "ending 1 agents" in errors.pop().getMessage()


def test_a_sleep_is_no_outage(stage, chat, clock):
    stage.start_worker()
    agent = chat.begin_turn()
    clock.advance(3600)
    wait_for_sweeps()
    agent.end_turn()
    chat.wait_for_turns("completed")


def test_a_draining_worker_leaves_new_jobs_to_a_neighbour_if_it_has_one(db):
    old, new = records.make_worker(), records.make_worker()
    job = records.make_worktree().jobs.create(kind="commit")
    fleet.drain(old)
    assert workers.survey(old.id, old.host_id).jobs == []
    workers.retire(new.id)
    assert workers.survey(old.id, old.host_id).jobs == [job.id]
