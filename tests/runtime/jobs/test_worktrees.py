from pathlib import Path

import pytest

from sessions_app.actions.job_queue import add_job
from sessions_app.models import Worktree
from tests.runtime.interference import wait_for_sweeps
from tests.support.product import wait_until
from tests.support.repositories import ISOLATED, add_hook, git, make_repository


@pytest.fixture
def repository(worker_host, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    return make_repository(worker_host.repository.path)


@pytest.fixture
def worktree(worker_host, repository):
    worktree = worker_host.repository.worktrees.create(
        state=Worktree.State.CREATING,
        path=str(worker_host.folder / "feature"),
        branch="feature",
        start=git(repository, "rev-parse", "HEAD"),
    )
    add_job(worktree=worktree, kind="checkout")
    return worktree


class SlowCheckout:
    """Each checkout waits in git's hook until it is let go."""

    def __init__(self, folder, repository):
        self._begun, self._go = folder / "begun", folder / "go"
        self._begun.touch()
        wait = f"until [ -e '{self._go}' ]; do sleep 0.02; done"
        add_hook(repository, "post-checkout", f"echo $$ >> '{self._begun}'\n{wait}")

    @property
    def begun(self):
        return len(self._begun.read_text().split())

    def let_go(self):
        self._go.touch()


@pytest.fixture
def checkout(worker_host, repository):
    checkout = SlowCheckout(worker_host.folder, repository)
    yield checkout
    checkout.let_go()


def test_a_message_waits_for_its_worktree_while_other_chats_go_on(
    worker_host, chat, worktree, checkout, puppets
):
    worker_host.start_worker()
    other = worker_host.start_worker()
    waiting = worker_host.new_chat(worktree)
    waiting.send("in the new worktree")
    other.wake(waiting.id)
    wait_until(lambda: checkout.begun, "the checkout")
    chat.begin_turn()
    wait_for_sweeps()
    assert (waiting.starts, waiting.shown["waiting_on"]["code"]) == (0, "worktree_preparing")

    checkout.let_go()
    agent = puppets.next().ready().answer()
    assert (agent.folder, agent.received) == (worktree.path, ["in the new worktree"])
    assert (Path(worktree.path, "README.md").exists(), checkout.begun) == (True, 1)


def test_a_failed_checkout_rejects_the_message_in_gits_words(worker_host, repository, worktree):
    add_hook(repository, "post-checkout", "echo no room for https://ada:letmein@host >&2; exit 1")
    chat = worker_host.new_chat(worktree)
    chat.send("first")
    worker_host.start_worker()
    chat.wait_until_at_rest()
    assert (chat.states, chat.failures) == (["rejected"], ["owner_restart_failed"])
    assert "no room for https://ada:[hidden]@host" in chat.messages[0].cause
    assert Worktree.objects.get(id=worktree.id).state == "failed"


def test_the_next_worker_finishes_a_checkout_whose_worker_was_killed(
    worker_host, worktree, checkout, puppets
):
    chat = worker_host.new_chat(worktree)
    chat.send("first")
    doomed = worker_host.start_worker_process()
    wait_until(lambda: checkout.begun, "the checkout")
    doomed.kill()
    worker_host.start_worker()
    wait_until(lambda: checkout.begun == 2, "the second try")
    checkout.let_go()
    assert puppets.next().ready().answer().folder == worktree.path
    assert "locked" not in git(worktree.path, "worktree", "list", "--porcelain")
