from uuid import uuid4

import pytest
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from orca_web.platform.data_folder import DataFolder
from sessions_app.actions import workers
from sessions_app.actions.chats import messages
from sessions_app.actions.provider import endings, leases, sync
from sessions_app.models import Lease, Operation, Worker
from tests.runtime.interference import meanwhile, pausing, wait_for_sweeps
from tests.runtime.worker_host import LONG
from tests.support.product import wait_until


def test_of_two_workers_that_reserve_at_once_one_wins(worker_host, chat, puppets):
    rival = uuid4()
    workers.register(rival, worker_host.repository.host_id, "laptop")
    Worker.objects.filter(id=rival).update(stopped_at=timezone.now())  # so that none recovers it
    worker_host.start_worker()
    with pausing(leases, "worker_mark") as reached:  # it has seen the lease free
        chat.send("first")
        reached()
        rivals_try = meanwhile(leases.reserve, chat.id, rival, "boot")
    assert rivals_try.result() is None
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")


def test_two_workers_run_each_chat_once(worker_host, puppets):
    both = [worker_host.start_worker(), worker_host.start_worker()]
    chats = [worker_host.new_chat() for _ in range(4)]
    for number, chat in enumerate(chats):
        chat.send(str(number))
        for worker in both:
            worker.wake(chat.id)
    for _ in chats:
        puppets.next().ready().answer()
    for chat in chats:
        chat.wait_for_turns("completed")
    assert (puppets.started, sorted(puppets.received)) == (4, ["0", "1", "2", "3"])


def test_an_expired_lease_is_not_replaced_and_its_owner_may_return(
    worker_host, chat, puppets, clock
):
    owner = worker_host.start_worker({"heartbeat": LONG, "sweep": LONG})
    chat.start()
    owner.wake(chat.id)
    agent = puppets.next().ready()
    chat.wait_for(phase="ready")
    agent.sync()
    chat.expire_lease()
    regretted = chat.send("regretted")
    chat.send("first")

    other, revision = worker_host.start_worker(), chat.row.revision
    other.wake(chat.id)
    wait_until(lambda: chat.row.revision > revision, "the other worker to try")
    wait_for_sweeps()
    assert (chat.shown["owner_verdict"], chat.starts, agent.alive) == ("unverifiable", 1, True)
    assert chat.shown["waiting_on"]["code"] == "ownership_unknown"
    messages.withdraw_message(worker_host.requester, regretted)

    owner.wake(chat.id)
    agent.answer()
    chat.wait_for(owner_verdict="live", status="idle")
    assert puppets.received == ["first"]


def test_the_heartbeat_extends_the_leases_of_silent_chats(worker, chat, clock):
    chat.begin_turn().sync()
    chat.expire_lease()
    clock.advance(10)
    chat.wait_for(owner_verdict="live", status="working")
    assert chat.starts == 1


def take_lease_away(worker_host, chat):
    chat.expire_lease()
    endings.release_unverifiable_lease(worker_host.requester, chat.id)


def test_a_write_under_an_old_fence_is_refused_and_its_provider_ended(worker_host, chat):
    worker_host.start_worker({"heartbeat": LONG})
    agent = chat.begin_turn()
    agent.linger()
    agent.sync()
    with pausing(sync, "changing_as_owner") as reached:
        agent.say_text("From the old owner")
        reached()
        take_lease_away(worker_host, chat)
        assert chat.shown["error"]["owner_verdict"] == "unverifiable"
        worker_host.start_worker()
        successor = chat.begin_turn("second")
    agent.wait_until_gone()
    successor.end_turn()
    chat.wait_for_turns("failed", "completed")
    assert (chat.texts("assistant"), chat.failures) == ([], ["worker_lost"])
    assert (
        Operation.objects.get(kind="release_unverifiable_lease").user == worker_host.requester.user
    )


def test_a_silent_provider_whose_lease_was_taken_is_ended_before_the_next_starts(
    worker_host, chat, puppets
):
    worker_host.start_worker({"heartbeat": LONG})
    old = chat.warm()
    old.linger()
    old.ignore_sigterm()
    old.sync()
    take_lease_away(worker_host, chat)
    chat.send("first")
    new = puppets.next()
    assert not old.alive
    new.ready().expect_message()
    assert old.received == []


def test_a_lease_lost_in_mid_spawn_leaves_no_process(worker_host, chat, puppets):
    worker_host.start_worker({"heartbeat": LONG})
    with pausing(leases, "go_live") as reached:
        chat.start()
        reached()
        agent = puppets.next()
        agent.linger()
        take_lease_away(worker_host, chat)
    agent.wait_until_gone()
    assert (chat.shown["pid"], agent.requests("initialize")) == (None, [])


def test_a_worker_leaves_the_chats_of_other_hosts_alone(worker_host, chat):
    worker_host.start_worker(data=other_data_folder(worker_host))
    chat.send("first")
    wait_for_sweeps()
    assert (chat.starts, chat.shown["waiting_on"]["code"]) == (0, "no_worker")


def test_a_worker_on_another_host_is_never_taken_for_dead(worker_host, worker, chat):
    agent = chat.begin_turn()
    worker_host.start_worker(data=other_data_folder(worker_host))
    wait_for_sweeps(8)
    assert (agent.alive, chat.turns) == (True, ["running"])


def other_data_folder(worker_host):
    data = DataFolder(worker_host.folder / "elsewhere")
    data.create()
    return data


@pytest.fixture
def newer_database(transactional_db):
    migration = MigrationRecorder.Migration.objects.create(app="sessions_app", name="9999_future")
    yield migration
    MigrationRecorder.Migration.objects.filter(name="9999_future").delete()


def test_a_worker_of_another_version_takes_no_leases_and_says_why(
    worker_host, chat, puppets, newer_database, errors, clock
):
    worker = worker_host.start_worker()
    chat.send("first")
    worker.wake(chat.id)
    wait_for_sweeps()
    assert not Lease.objects.exclude(fence=0)
    assert "does not match the database" in chat.shown["waiting_on"]["message"]
    assert ["does not match the database" in error.getMessage() for error in errors] == [True]
    errors.clear()

    newer_database.delete()
    clock.advance(10)
    puppets.next().ready().expect_message()
