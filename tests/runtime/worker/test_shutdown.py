from datetime import timedelta

from django.utils import timezone

from sessions_app.actions.provider import leases
from sessions_app.models import Chat, Worker
from tests.runtime.interference import meanwhile, pausing, refusing_writes, wait_for_sweeps
from tests.runtime.worker_host import LONG
from tests.support.product import wait_until


def test_a_shutdown_in_mid_start_keeps_the_messages_for_the_next_worker(
    worker_host, worker, chat, puppets
):
    chat.send("first")
    puppets.next().linger()
    worker.stop()
    assert (puppets.survivors(), chat.states, chat.items()) == ([], ["queued"], [])
    assert chat.shown["waiting_on"]["code"] == "no_worker"

    worker_host.start_worker()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert puppets.received == ["first"]


def test_a_shutdown_during_the_reservation_gives_the_lease_back(worker, chat):
    with pausing(leases, "reserve") as reached:
        chat.send("first")
        reached()
        stopping = meanwhile(worker.stop)
    stopping.result()
    assert (chat.row.lease.released, chat.states, chat.row.needs_worker) == (True, ["queued"], True)
    assert Worker.objects.get().stopped_at


def test_a_shutdown_in_mid_turn_says_so_and_the_queue_waits(worker_host, worker, chat):
    chat.hold()
    agent = chat.begin_turn()
    agent.begin_text("So far")
    chat.send("counted on it")
    worker.stop()
    assert (chat.turns, chat.failures) == (["failed"], ["shutdown"])
    assert chat.texts("assistant") == ["So far"]

    worker_host.start_worker()
    chat.wait_until_at_rest()
    assert (chat.starts, chat.states) == (1, ["delivered", "paused"])


def test_a_turn_that_the_agent_cancels_for_the_shutdown_is_not_called_stopped(worker_host, chat):
    worker = worker_host.start_worker({"end_of_input_grace": LONG})
    agent = chat.begin_turn()
    agent.linger()
    stopping = meanwhile(worker.stop)
    agent.expect("interrupt")
    agent.end_turn()
    agent.exit(0)
    stopping.result()
    assert (chat.turns, chat.failures) == (["failed"], ["shutdown"])


def test_a_message_unread_at_the_shutdown_is_delivered_after_it(worker_host, worker, chat, puppets):
    agent = chat.warm()
    agent.sync()
    agent.stop_reading()
    chat.send("first")
    chat.wait_for_states("sending")
    worker.stop()
    worker_host.start_worker()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (puppets.received, chat.failures) == (["first"], [])


def test_providers_are_stopped_all_at_once(worker_host):
    worker = worker_host.start_worker({"end_of_input_grace": LONG})
    agents = [worker_host.new_chat().warm() for _ in range(3)]
    for agent in agents:
        agent.linger()
    stopping = meanwhile(worker.stop)
    for agent in agents:
        agent.expect("interrupt")
    assert all(agent.alive for agent in agents)
    for agent in agents:
        agent.exit(0)
    stopping.result()


def test_starting_a_worker_spawns_nothing_for_idle_chats(worker_host, worker, chat):
    chat.hold()
    worker_host.puppets.next().ready()
    worker.stop()
    wished = worker_host.new_chat()
    wished.start()
    Chat.objects.filter(id=wished.id).update(start_wanted_at=timezone.now() - timedelta(hours=1))

    worker_host.start_worker()
    wait_for_sweeps()
    wished.wait_until_at_rest()
    assert (chat.starts, chat.items(), wished.starts) == (1, [], 0)


def test_a_shutdown_does_not_wait_for_a_database_that_is_down(worker_host, chat):
    worker = worker_host.start_worker({"shutdown": 0.5})
    agent = chat.begin_turn()
    with refusing_writes(worker) as refused:
        agent.say_text("Lost")
        wait_until(lambda: refused, "a refused write")
        worker.stop()
    assert not agent.alive

    worker_host.start_worker()
    chat.wait_until_at_rest()
    assert (chat.turns, chat.failures) == (["failed"], ["worker_lost"])
