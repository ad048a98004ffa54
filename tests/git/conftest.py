import pytest

from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.worktrees.creating import plan_worktree
from tests.support.repositories import (
    ISOLATED,
    add_hook,
    add_worktree,
    git,
    make_repository,
    write_files,
    write_script,
)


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


@pytest.fixture
def tree(repository):
    return add_worktree(repository)


@pytest.fixture
def snapshots(tree, tmp_path):
    return Snapshots(str(tree), tmp_path / "data" / "snapshots" / "one")


@pytest.fixture
def unusual(repository, tmp_path):
    """Configuration that changes what git prints, or has it run a program that leaves a trace."""
    trace = tmp_path / "ran"
    program = write_script(tmp_path / "program", f"touch '{trace}'; cat")
    programs = (
        "core.fsmonitor",
        "diff.external",
        "diff.words.textconv",
        "filter.x.clean",
        "filter.x.smudge",
    )
    for key, value in {
        **dict.fromkeys(programs, program),
        "color.ui": "always",
        "core.quotePath": "true",
        "core.safecrlf": "true",
        "core.splitIndex": "true",
        "diff.noprefix": "true",
        "diff.context": "0",
        "diff.renames": "false",
        "diff.suppressBlankEmpty": "true",
        "status.showUntrackedFiles": "no",
    }.items():
        git(repository, "config", key, value)
    write_files(repository, {".git/info/attributes": "* filter=x diff=words\n"})
    for hook in ("post-index-change", "reference-transaction", "post-checkout"):
        add_hook(repository, hook, f"touch '{trace}'")
    return trace
