import shutil
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import pytest

from sessions_app.git.repositories import inspect
from sessions_app.git.worktrees.creating import BEING_CREATED, WorktreePlan, create_worktree
from tests.git.refusal import refused
from tests.support.repositories import add_hook, commit, git, make_repository, write_files


def state(repository):
    return [
        git(repository, "for-each-ref"),
        git(repository, "worktree", "list", "--porcelain"),
        git(repository, "config", "--local", "--list"),
    ]


def assert_whole(repository, planned):
    assert git(planned.path, "symbolic-ref", "HEAD") == f"refs/heads/{planned.branch}"
    assert git(planned.path, "status", "--porcelain", "--untracked-files=no") == ""
    assert "\nlocked" not in git(repository, "worktree", "list", "--porcelain")


@pytest.fixture
def clone(repository, tmp_path):
    git(repository, "branch", "topic")
    git(tmp_path, "clone", "--template=", repository, "clone")
    return tmp_path / "clone"


def test_planning_changes_nothing(repository, plan, tmp_path):
    before = state(repository)
    head = git(repository, "rev-parse", "HEAD")
    folder = str(tmp_path / "worktrees/shop/fix-it")
    assert plan("Fix it") == WorktreePlan(folder, "fix-it", head, base="main")
    assert state(repository) == before
    assert not (tmp_path / "worktrees").exists()


@pytest.mark.parametrize("name", ["🎉", "-b", "HEAD", "語" * 300, "feature", "MAIN", "a/b c"])
def test_any_name_can_be_created_twice(repository, plan, name):
    git(repository, "branch", "feature/x")
    for _ in range(2):
        planned = plan(name)
        create_worktree(str(repository), planned)
        assert_whole(repository, planned)
    assert len(git(repository, "worktree", "list").splitlines()) == 3


def test_a_free_branch_of_that_name_is_checked_out(repository, plan):
    git(repository, "branch", "Fix/it+1")
    git(repository, "tag", "Fix/it+1", commit(repository, {"later": ""}))
    planned = plan("Fix/it+1")
    assert (planned.branch, planned.start) == ("Fix/it+1", "")
    create_worktree(str(repository), planned)
    assert_whole(repository, planned)
    assert not Path(planned.path, "later").exists()


def test_what_is_checked_out_or_promised_is_avoided(repository, plan):
    git(repository, "branch", "topic")
    assert plan("main").branch == "main-2"
    assert plan("topic", branches=["topic"]).branch == "topic-2"
    first = plan().path
    Path(f"{first}-2").mkdir(parents=True)
    assert plan(paths=[first]).path == f"{first}-3"


@pytest.mark.parametrize("name", ["topic", "origin/topic"])
def test_a_remote_branch_is_tracked(clone, plan, name):
    planned = plan(name, of=clone)
    create_worktree(str(clone), planned)
    assert planned.branch == "topic"
    assert git(planned.path, "rev-parse", "--abbrev-ref", "@{upstream}") == "origin/topic"


def test_a_name_on_two_remotes_is_not_guessed(clone, repository, plan):
    git(clone, "remote", "add", "--fetch", "fork", repository)
    assert plan("topic", of=clone).branch == "topic-2"


@pytest.mark.parametrize("base", ["topic", "origin/topic"])
def test_a_remote_base_is_not_tracked(clone, plan, base):
    create_worktree(str(clone), plan("new", base, of=clone))
    assert git(clone, "for-each-ref", "--format=%(upstream)", "refs/heads/new") == ""


def test_the_branch_starts_from_its_base(repository, plan):
    git(repository, "tag", "--annotate", "v1", "--message", "First")
    commit(repository, {"later": ""})
    planned = plan("topic", "v1")
    create_worktree(str(repository), planned)
    assert git(planned.path, "rev-parse", "HEAD") == git(repository, "rev-parse", "main~")


@pytest.mark.parametrize("folder", ["store.git", "store/.git"])
def test_a_bare_repository_gets_worktrees(repository, plan, tmp_path, folder):
    git(tmp_path, "clone", "--bare", repository, folder)
    bare = inspect(f"~/{folder}").path
    write_files(bare, {".worktreeinclude": "*"})
    planned = plan("main", of=bare)
    create_worktree(bare, planned)
    assert (tmp_path / "worktrees/store/main/README.md").exists()


@pytest.mark.parametrize("base", ["nope", "--all", "^main", "main..main", "main:README.md"])
def test_an_unknown_base_is_refused(plan, base):
    with refused("unknown_base", base):
        plan("topic", base)


def test_a_base_with_an_existing_branch_is_refused(repository, plan):
    git(repository, "branch", "topic")
    with refused("branch_exists", "Leave the base empty"):
        plan("topic", "main")


def test_a_worktree_needs_a_repository_with_a_commit(plan, tmp_path):
    with refused("no_commits"):
        plan(of=make_repository(tmp_path / "new", {}))
    with refused("not_a_repository", "git init"):
        plan(of=tmp_path)


@pytest.mark.parametrize("name", ["new", "local", "topic"])
def test_a_failing_hook_leaves_the_repository_as_it_was(clone, plan, name):
    git(clone, "branch", "local")
    add_hook(clone, "post-checkout", "touch litter; echo no licence key; exit 1")
    before, planned = state(clone), plan(name, of=clone)
    with refused("git_failed", "no licence key"):
        create_worktree(str(clone), planned)
    assert state(clone) == before
    assert not Path(planned.path).exists()


def test_a_folder_taken_since_planning_is_left_alone(repository, plan):
    before, planned = state(repository), plan()
    write_files(planned.path, {".notes": "mine"})
    with refused("folder_taken"):
        create_worktree(str(repository), planned)
    assert Path(planned.path, ".notes").read_text() == "mine"
    assert state(repository) == before


def test_a_branch_taken_since_planning_is_left_alone(repository, plan):
    planned = plan()
    git(repository, "branch", "topic", commit(repository, {"later": ""}))
    before = state(repository)
    with refused("branch_exists"):
        create_worktree(str(repository), planned)
    assert state(repository) == before


def test_creating_again_keeps_the_work_done_since(repository, plan):
    planned = plan()
    create_worktree(str(repository), planned)
    head = commit(planned.path, {"work": ""})
    write_files(planned.path, {"README.md": "edited"})
    create_worktree(str(repository), planned)
    assert git(planned.path, "rev-parse", "HEAD") == head
    assert Path(planned.path, "README.md").read_text() == "edited"


CREATE = """
import os, sys
from sessions_app.git.worktrees.creating import WorktreePlan, create_worktree
os.environ["CREATOR"] = str(os.getpid())
create_worktree(sys.argv[1], WorktreePlan(*sys.argv[2:]))
"""
# Git runs in a process group of its own, which is what 0 stands for here.
KILL = '[ -z "$CREATOR" ] || kill -9 "$CREATOR" 0'


@pytest.mark.parametrize("moment", ["branch", "checkout", "hook"])
def test_creating_again_finishes_after_a_kill(repository, plan, moment):
    ignored = {".gitignore": ".env\n", ".worktreeinclude": ".env\n", ".env": "KEY=1"}
    commit(repository, {**ignored, ".gitattributes": "z filter=slow\n", "z": "last"})
    add_hook(repository, "post-checkout", f"{KILL}; touch hook-ran")
    if moment == "branch":
        add_hook(repository, "reference-transaction", f'[ "$1" != committed ] || {KILL}')
    if moment == "checkout":
        git(repository, "config", "filter.slow.smudge", f"{KILL}; cat")
    planned = plan()
    creator = subprocess.run([sys.executable, "-c", CREATE, repository, *astuple(planned)])
    assert creator.returncode == -9
    mine = {} if moment == "branch" else {"notes": "mine"}
    write_files(planned.path, mine)

    create_worktree(str(repository), planned)

    assert_whole(repository, planned)
    for name, content in {"z": "last", ".env": "KEY=1", "hook-ran": "", **mine}.items():
        assert Path(planned.path, name).read_text() == content


@pytest.mark.parametrize("folder_is_gone", [False, True])
def test_creating_again_finishes_when_git_had_barely_begun(repository, plan, folder_is_gone):
    planned = plan()
    options = ["--no-checkout", "--lock", "--reason", BEING_CREATED, "-b", "topic"]
    git(repository, "worktree", "add", *options, planned.path)
    write_files(repository, {".git/worktrees/topic/HEAD": "0" * 40})
    if folder_is_gone:
        shutil.rmtree(planned.path)
    create_worktree(str(repository), planned)
    assert_whole(repository, planned)


def test_a_failing_second_try_keeps_what_it_found(repository, plan):
    planned = plan()
    git(repository, "worktree", "add", "--lock", "--reason", BEING_CREATED, planned.path)
    write_files(planned.path, {"README.md": "edited"})
    add_hook(repository, "post-checkout", "exit 1")
    with refused("git_failed"):
        create_worktree(str(repository), planned)
    assert Path(planned.path, "README.md").read_text() == "edited"
