"""Workers that are full, that share a host, and that drain."""

import pytest

from sessions_app.actions import workers
from sessions_app.models import Worker
from sessions_app.queries import fleet
from tests.runtime.interference import refusing_writes, wait_for_sweeps
from tests.support import records
from tests.support.product import wait_until


def row_of(worker):
    return Worker.objects.get(id=worker.context.worker_id)


def test_messages_wait_visibly_for_a_full_worker_and_go_oldest_first(worker_host, puppets):
    worker_host.start_worker(capacity=1)
    busy, *waiting = [worker_host.new_chat() for _ in range(4)]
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


def test_room_is_made_from_one_idle_provider_and_a_held_one_goes_last(worker_host, puppets):
    worker_host.start_worker(capacity=2)
    held, warmed, third, fourth = [worker_host.new_chat() for _ in range(4)]
    held_agent, prewarmed_agent = held.warm(), warmed.warm()
    held.hold()
    fourth.hold()  # a mere wish, which ends no one
    wait_for_sweeps()
    assert (puppets.started, held_agent.alive, prewarmed_agent.alive) == (2, True, True)

    third.begin_turn()
    wait_for_sweeps()
    assert (held_agent.alive, prewarmed_agent.alive) == (True, False)
    fourth.begin_turn()
    assert (held_agent.alive, held.failures) == (False, [])


def test_two_workers_share_a_hosts_chats(worker_host):
    both = [worker_host.start_worker(capacity=1), worker_host.start_worker(capacity=1)]
    chats = [worker_host.new_chat(), worker_host.new_chat()]
    for chat in chats:
        chat.begin_turn()
    assert {chat.row.lease.worker_id for chat in chats} == {w.context.worker_id for w in both}


def test_a_draining_worker_finishes_its_turn_and_hands_everything_over(worker_host, puppets):
    old = worker_host.start_worker()
    working, held, new_chat = [worker_host.new_chat() for _ in range(3)]
    agent, idle = working.begin_turn(), held.warm()
    held.hold()
    working.send("second")
    workers.drain(row_of(old))
    idle.wait_until_gone()
    new_chat.send("new")
    wait_for_sweeps()
    assert "draining" in new_chat.shown["waiting_on"]["message"]
    assert (puppets.started, agent.alive, row_of(old).state) == (2, True, "draining")

    agent.end_turn()
    wait_until(lambda: row_of(old).stopped_at, "the worker to stop")
    assert (agent.received, working.states) == (["first"], ["delivered", "queued"])

    worker_host.start_worker()
    for successor in [puppets.next() for _ in range(3)]:
        successor.ready()
        if successor.pid != wait_until(lambda: held.shown["pid"], "the held chat's provider"):
            successor.answer()
    working.wait_for_turns("completed", "completed")
    new_chat.wait_for_turns("completed")
    assert working.failures == held.failures == []


def test_a_worker_reports_its_agents_and_their_memory(worker_host, chat):
    worker = worker_host.start_worker({"heartbeat": 0.05}, capacity=3)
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
    worker_host, chat, errors, refused
):
    worker = worker_host.start_worker({"heartbeat": 0.05}, offline_seconds=1.5)
    agent = chat.begin_turn()
    with refusing_writes(worker, refused):
        agent.say_text("So far")
        agent.wait_until_gone()
    chat.wait_until_at_rest()
    assert (chat.texts("assistant"), chat.failures) == (["So far"], ["cut_off"])
    assert "ending 1 agents" in errors.pop().getMessage()


def test_a_sleep_is_no_outage(worker_host, chat, clock):
    worker_host.start_worker()
    agent = chat.begin_turn()
    clock.advance(3600)
    wait_for_sweeps()
    agent.end_turn()
    chat.wait_for_turns("completed")


def test_a_draining_worker_leaves_new_jobs_to_a_neighbour_if_it_has_one(db):
    old, new = records.make_worker(), records.make_worker()
    job = records.make_worktree().jobs.create(kind="commit")
    workers.drain(old)
    assert workers.survey(old.id, old.host_id).jobs == []
    workers.retire(new.id)
    assert workers.survey(old.id, old.host_id).jobs == [job.id]


def test_a_worker_that_does_not_match_the_database_claims_no_job(db):
    stale, sound = records.make_worker(), records.make_worker()
    Worker.objects.filter(id=stale.id).update(incompatibility="It is too old.")
    job = records.make_worktree().jobs.create(kind="commit")
    assert workers.survey(stale.id, stale.host_id).jobs == []
    assert workers.survey(sound.id, sound.host_id).jobs == [job.id]
