import pytest

from sessions_app.actions import transaction
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import leases, sync
from tests.runtime.interference import meanwhile, pausing, wait_for_sweeps
from tests.runtime.worker_host import LONG
from tests.support.product import wait_until


def test_a_chat_has_a_phase_only_while_it_owns_a_provider(worker, chat, puppets):
    def summary():
        return [chat.shown[name] for name in ("phase", "pid", "owner_verdict")]

    assert summary() == [None, None, "exited"]
    chat.start()
    agent = puppets.next()
    agent.expect("initialize")
    assert summary() == ["starting", agent.pid, "live"]
    agent.kill()
    chat.wait_until_at_rest()
    assert summary() == [None, None, "exited"]


def test_a_start_has_no_deadline(worker, chat, puppets, clock):
    chat.send("first")
    agent = puppets.next()
    handshake = agent.expect("initialize")
    clock.advance(24 * 3600)
    wait_for_sweeps()
    assert (chat.shown["phase"], chat.shown["status"]) == ("starting", "idle")

    agent.reply(handshake)
    agent.answer()
    chat.wait_for_turns("completed")
    assert chat.failures == []


def test_messages_are_held_until_the_provider_is_ready_then_written_in_order(worker, chat, puppets):
    chat.send("one")
    agent = puppets.next()
    chat.send("two")
    chat.send("three")
    chat.wait_until_seen(agent)
    assert (agent.received, chat.states) == ([], ["queued"] * 3)

    agent.ready().answer().answer().answer()
    chat.wait_for_turns(*["completed"] * 3)
    assert agent.received == ["one", "two", "three"]
    assert chat.states == ["delivered"] * 3


@pytest.mark.parametrize(
    "moment",
    [(sync, "changing_as_owner"), (sync, "finish_start"), (transaction, "derive_status")],
    ids=["just before", "before the queue is read", "after the queue is read"],
)
def test_a_message_stored_as_the_gate_opens_is_written_once(worker, chat, puppets, moment):
    chat.start()
    agent = puppets.next()
    handshake = agent.expect("initialize")
    agent.sync()
    with pausing(*moment) as reached:
        agent.reply(handshake)
        reached()
        sending = meanwhile(chat.send, "racing")
    sending.result()
    assert chat.row.last_message_number == 1

    agent.answer()
    chat.send("after")
    agent.answer()
    chat.wait_for_turns("completed", "completed")
    assert agent.received == ["racing", "after"]


@pytest.mark.parametrize("order", [("hold", "send"), ("send", "hold")], ids=" then ".join)
@pytest.mark.parametrize("moment", ["reserve", "go_live"])
def test_a_hold_and_a_send_share_one_start(worker, chat, puppets, order, moment):
    wants = {"hold": chat.hold, "send": lambda: chat.send("first")}
    with pausing(leases, moment) as reached:
        wants[order[0]]()
        reached()
        wants[order[1]]()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (puppets.started, chat.starts, puppets.received) == (1, 1, ["first"])


def test_waking_a_chat_again_and_again_starts_nothing_more(worker, chat, puppets):
    chat.send("first")
    for _ in range(50):
        worker.wake(chat.id)
    agent = puppets.next().ready()
    agent.expect_message()
    for _ in range(50):
        worker.wake(chat.id)
    chat.start()
    chat.wait_until_seen(agent)
    assert (puppets.started, agent.received) == (1, ["first"])


def test_a_wake_for_a_chat_that_wants_nothing_starts_nothing(worker, chat):
    revision = chat.row.revision
    worker.wake(chat.id)
    wait_until(lambda: chat.row.revision > revision, "the runtime to look")
    assert chat.starts == 0


def test_a_wake_is_enough_without_a_sweep(worker_host, chat, puppets):
    worker = worker_host.start_worker({"sweep": LONG})
    chat.send("one")
    worker.wake(chat.id)
    agent = puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    chat.send("two")
    worker.wake(chat.id)
    agent.answer()
    assert agent.received == ["one", "two"]


def test_stop_ends_a_hung_start_and_gives_the_messages_back(worker, chat, puppets):
    chat.send("one")
    chat.send("two")
    agent = puppets.next()
    agent.linger()
    agent.ignore_sigterm()

    assert [message["text"] for message in chat.stop()["withdrawn"]] == ["one", "two"]
    chat.wait_until_at_rest()
    assert not agent.alive
    assert (chat.states, agent.received) == (["withdrawn"] * 2, [])
    assert (chat.shown["status"], chat.shown["stopping"], chat.failures) == ("idle", False, [])


def test_a_message_sent_just_after_stopping_a_start_gets_a_start_of_its_own(worker, chat, puppets):
    with pausing(leases, "go_live") as reached:
        chat.send("regretted")
        reached()
        stopped = puppets.next()
        chat.stop()
        chat.send("meant")
    puppets.next().ready().answer()
    chat.wait_for_states("withdrawn", "delivered")
    assert not stopped.alive
    assert puppets.received == ["meant"]


def test_a_repeated_request_starts_nothing(worker_host, worker, chat, puppets):
    sending, starting = (
        Requester(worker_host.requester.user, "send"),
        Requester(worker_host.requester.user, "start"),
    )
    answers = [
        messages.send_message(sending, chat.id, "one"),
        controls.start_chat(starting, chat.id),
    ]
    puppets.next().exit()
    chat.wait_until_at_rest()
    starts = chat.starts

    again = [messages.send_message(sending, chat.id, "one"), controls.start_chat(starting, chat.id)]
    chat.wait_until_at_rest()
    assert (again, chat.starts, chat.states) == (answers, starts, ["rejected"])


def test_the_provider_runs_in_the_worktree_with_the_users_environment(worker_host, chat):
    ours = {"ORCA_TOKEN": "secret", "DJANGO_SETTINGS_MODULE": "x", "CELERY_LOADER": "x"}
    theirs = {**worker_host.config.user_environment, "EDITOR": "ed", "ANTHROPIC_API_KEY": "dummy"}
    worker_host.start_worker(user_environment=ours | theirs)
    agent = chat.warm()

    assert agent.folder == agent.environment["PWD"] == worker_host.worktree.path
    assert all(agent.environment[name] == theirs[name] for name in theirs.keys() - {"PATH"})
    assert not agent.environment.keys() & {*ours, "PYTEST_CURRENT_TEST"}
    assert chat.row.lease.mark in agent.environment
