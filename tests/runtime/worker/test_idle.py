import pytest

from sessions_app.actions.chats import viewings
from sessions_app.actions.provider import sync
from tests.runtime.interference import pausing, wait_for_sweeps
from tests.runtime.worker_host import LONG
from tests.support.product import wait_until

MINUTE = 60


def is_kept(chat, agent):
    """Whether the provider is still there, with no ending under way, after a few sweeps."""
    wait_for_sweeps()
    return agent.alive and not agent.requests("interrupt") and chat.shown["pid"] == agent.pid


def test_an_idle_provider_is_released_half_an_hour_after_the_chat_last_changed(worker, chat, clock):
    agent = chat.warm()
    clock.advance(20 * MINUTE)
    chat.send("first")
    agent.answer()
    chat.wait_for_turns("completed")
    clock.advance(20 * MINUTE)
    assert is_kept(chat, agent)

    clock.advance(10 * MINUTE)
    chat.wait_until_at_rest()
    assert (agent.alive, chat.texts("status"), chat.shown["status"]) == (False, [], "idle")


def test_a_hold_keeps_the_provider_and_the_half_hour_begins_at_its_end(worker, chat, clock):
    agent, viewing = chat.warm(), chat.hold()
    clock.advance(600 * MINUTE)
    assert is_kept(chat, agent)
    viewings.end(viewing, left=True)
    wait_for_sweeps()
    clock.advance(20 * MINUTE)
    assert is_kept(chat, agent)
    clock.advance(10 * MINUTE)
    chat.wait_until_at_rest()


@pytest.mark.parametrize("outstanding", ["turn", "message", "approval", "background task"])
def test_a_provider_with_work_outstanding_is_kept(worker, chat, clock, outstanding):
    agent = chat.warm()
    revision = chat.row.revision
    if outstanding == "message":
        chat.send("first")
        agent.expect_message()
    elif outstanding == "turn":
        agent.announce_turn()
    elif outstanding == "approval":
        agent.ask_approval()
    else:
        agent.run_in_background("watcher")
    wait_until(lambda: chat.row.revision > revision, "the work to be recorded")
    agent.sync()
    clock.advance(600 * MINUTE)
    assert is_kept(chat, agent)


@pytest.mark.parametrize("want", ["send", "hold"])
def test_a_chat_that_is_wanted_at_the_last_moment_keeps_its_provider(worker, chat, clock, want):
    agent = chat.warm()
    agent.sync()
    with pausing(sync, "changing_as_owner") as reached:
        clock.advance(30 * MINUTE)
        reached()
        chat.send("first") if want == "send" else chat.hold()
    assert is_kept(chat, agent)


@pytest.mark.parametrize("want", ["send", "hold"])
def test_a_chat_that_is_wanted_a_moment_too_late_gets_a_new_provider(
    worker_host, chat, puppets, clock, want
):
    worker_host.start_worker({"end_of_input_grace": LONG})
    leaving = chat.warm()
    leaving.linger()
    clock.advance(30 * MINUTE)
    leaving.expect("interrupt")
    chat.send("first") if want == "send" else chat.hold()
    leaving.exit(0)

    agent = puppets.next().ready()
    chat.wait_for(phase="ready", pid=agent.pid)
    agent.sync()
    assert (leaving.received, agent.received) == ([], ["first"] if want == "send" else [])


def used(chat):
    agent = chat.begin_turn()
    agent.end_turn()
    chat.wait_for_turns("completed")
    return agent


def test_the_cap_takes_the_merely_warmed_first_and_then_the_least_recently_used(worker_host):
    worker_host.start_worker(max_idle_providers=2)
    oldest, older, warmed, newest = (worker_host.new_chat() for _ in range(4))
    oldest_agent, older_agent = used(oldest), used(older)
    viewing = warmed.hold()
    worker_host.puppets.next().ready()
    viewings.end(viewing, left=True)
    warmed.wait_until_at_rest()
    assert is_kept(oldest, oldest_agent)

    newest_agent = used(newest)
    oldest.wait_until_at_rest()
    assert is_kept(older, older_agent)
    assert is_kept(newest, newest_agent)


def test_the_cap_neither_takes_nor_counts_held_and_busy_providers(worker_host, puppets):
    worker_host.start_worker(max_idle_providers=1)
    held, busy, idle = (worker_host.new_chat() for _ in range(3))
    held.hold()
    agents = {held: puppets.next().ready(), busy: busy.begin_turn(), idle: idle.warm()}
    assert all(is_kept(chat, agent) for chat, agent in agents.items())


def test_a_cap_of_zero_is_no_cap(worker_host, chat):
    worker_host.start_worker(max_idle_providers=0)
    assert is_kept(chat, chat.warm())


@pytest.mark.parametrize("awaited", [False, True])
def test_a_hung_start_is_released_only_if_nothing_waits_for_it(
    worker, chat, puppets, clock, awaited
):
    chat.send("first") if awaited else chat.start()
    agent = puppets.next()
    handshake = agent.expect("initialize")
    wait_for_sweeps()
    clock.advance(24 * 3600)
    if awaited:
        wait_for_sweeps()
        agent.reply(handshake)
        agent.answer()
        chat.wait_for_turns("completed")
    else:
        chat.wait_until_at_rest()
        assert (agent.alive, chat.failures) == (False, [])
