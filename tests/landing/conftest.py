import pytest

from review_app.landing import rounds
from tests.landing.merge_queue import MergeQueue
from tests.runtime.conftest import clock, errors, project, puppets, worker, worker_host
from tests.support.repositories import git

__all__ = ["clock", "errors", "project", "puppets", "worker", "worker_host"]


@pytest.fixture
def queue(project, worker, monkeypatch):
    """Whatever a test does, it leaves no checkout of the queue's own behind."""
    monkeypatch.setattr(rounds, "STRAGGLERS_JOIN_WITHIN", 60)  # however slow the machine
    queue = MergeQueue(project)
    yield queue
    queue.wait_until_at_rest()
    assert ".landing" not in git(queue.folder, "worktree", "list")
