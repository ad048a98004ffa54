"""The fetch before a checkout, and those that follow while a repository is in use."""

from datetime import timedelta

import pytest
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job, jobs_ahead_of
from sessions_app.actions.worktrees import remotes, repositories
from sessions_app.git.shipping import fetching
from sessions_app.git.worktrees.creating import plan_worktree
from sessions_app.models import Chat, HostJob
from sessions_app.queries import host_calls
from tests.support.product import wait_until
from tests.support.remotes import Remote
from tests.support.repositories import git


@pytest.fixture
def make(project, worker_host, worker, monkeypatch):
    """Makes a worktree. No Celery worker answers host calls here."""

    def plan(_host, repository, name, base, *rest):
        return plan_worktree(repository, name, base, worker_host.config.worktrees_dir, *rest)

    def make_(name, base="", **how):
        with repositories.new_worktree(worker_host.repository, name, base, **how) as worktree:
            pass
        return repositories.wait_until_built(worktree.id)

    monkeypatch.setattr(host_calls.plan_worktree, "ask", plan)
    monkeypatch.setattr(fetching, "BRIEFLY", 100)
    return make_


def planned_fetches():
    return HostJob.objects.open().filter(kind=job_kinds.FETCH)


def test_a_checkout_sees_what_was_pushed_since_the_last_fetch(project, make):
    remote, ours = Remote(project.folder), git(project.folder, "rev-parse", "main")
    theirs = remote.receive({"a.txt": "1"})
    assert git(make("new").path, "rev-parse", "HEAD") == theirs
    assert git(project.folder, "rev-parse", "main") == ours
    assert git(make("old", ours).path, "rev-parse", "HEAD") == ours

    remote.receive({"b.txt": "1"}, "shared")
    shared = make("shared")
    assert git(shared.path, "status", "--short", "--branch") == "## shared...origin/shared"

    remote.receive({"c.txt": "1"}, "fix-cart")
    namesake = make("fix-cart", made_up=True)
    assert (namesake.branch, git(namesake.path, "rev-parse", "HEAD")) == ("fix-cart-2", theirs)


def test_fetches_go_on_only_while_a_repository_with_a_remote_is_in_use(project, chat, make):
    make("before it has a remote")
    assert not planned_fetches()
    remote = Remote(project.folder)
    make("one"), make("two")
    [first] = planned_fetches()
    assert first.run_after > first.created_at + timedelta(minutes=2)

    theirs = remote.receive({"a.txt": "1"})
    planned_fetches().update(run_after=timezone.now())
    wait_until(lambda: planned_fetches().exclude(id=first.id), "the next to be planned")
    assert git(project.folder, "rev-parse", "origin/main") == theirs

    Chat.objects.update(last_activity_at=timezone.now() - remotes.IN_USE_FOR)
    planned_fetches().update(run_after=timezone.now())
    wait_until(lambda: not planned_fetches(), "the last fetch")


def test_a_pull_takes_turns_with_other_jobs_on_its_branch(project, worker_host, monkeypatch):
    monkeypatch.setattr(remotes, "require_worker", lambda host: None)
    worker_host.worktree.branch = "main"
    worker_host.worktree.save()
    committing = add_job(worktree=worker_host.worktree, kind=job_kinds.COMMIT)
    pulls = [remotes.pull(project.requester, worker_host.repository.id, b) for b in ("main", "x")]
    assert [jobs_ahead_of(HostJob.objects.get(id=p["job"])) for p in pulls] == [[committing], []]
