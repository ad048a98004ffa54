"""Git in a worktree's sandbox, and what crosses between it and the real repository."""

from contextlib import ExitStack, closing

import pytest

from tests.runtime.worker_host import WorkerHost
from tests.sandbox.git_support import Inside
from tests.support.providers.puppet import Puppets
from tests.support.repositories import ISOLATED, commit, git, make_repository


@pytest.fixture
def sandbox_of(db, tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        host = WorkerHost(tmp_path, stack.enter_context(closing(Puppets())))
        yield lambda path: stack.enter_context(closing(Inside(host, path))).start()


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "shop", {"a": "a\n", "b": "b\n"})


@pytest.fixture
def work(repository):
    git(repository, "worktree", "add", "-b", "work", "../work")
    return repository.parent / "work"


def assert_in_step(inside):
    assert inside.exchange()
    for view in ("rev-parse HEAD", "status --short --branch", "ls-files --stage"):
        assert inside(f"git {view}").strip() == git(inside.path, *view.split())


@pytest.mark.parametrize("kind", ["linked", "main", "bare", "detached", "unborn"])
def test_commits_and_the_index_cross_both_ways(kind, repository, work, sandbox_of):
    if kind == "main":
        work = repository
    elif kind == "bare":
        git(repository.parent, "clone", "--bare", "shop", "bare.git")
        work = repository.parent / "of-bare"
        git(repository.parent / "bare.git", "worktree", "add", str(work), "main")
        git(work, "config", "user.name", "Test")
        git(work, "config", "user.email", "test@example.com")
    elif kind == "detached":
        git(work, "checkout", "--detach")
    elif kind == "unborn":
        work = make_repository(repository.parent / "new", {})
    inside = sandbox_of(work)

    made = inside.commit("c")
    inside("echo staged > d; git add d; echo more >> d")
    assert_in_step(inside)
    assert git(work, "log", "-1", "--format=%H %an") == f"{made} Test"
    assert git(work, "show", ":d") == "staged"

    theirs = commit(work, {"e": "e\n"})
    assert_in_step(inside)
    assert inside("git rev-parse HEAD") == theirs

    inside("git commit -q --amend -m Amended; echo x > c; git stash -q; git stash pop -q")
    assert_in_step(inside)
    assert git(work, "log", "-1", "--format=%s") == "Amended"
    inside("git reset -q --hard HEAD~")
    assert_in_step(inside)
    assert git(work, "rev-parse", "HEAD") == made
    git(work, "fsck", "--strict")
    assert inside.told == []
