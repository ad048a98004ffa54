import pytest

from sessions_app.git.worktrees import plan_worktree
from tests.support.repositories import ISOLATED, make_repository


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    for name, value in {**ISOLATED, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def plan(repository, tmp_path):
    def make(name="topic", base="", *, of=repository, paths=(), branches=()):
        return plan_worktree(str(of), name, base, tmp_path / "worktrees", paths, branches)

    return make
