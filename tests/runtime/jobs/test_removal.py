import shutil
from pathlib import Path

import pytest

from sessions_app.actions.worktrees import operations
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.models import Worktree
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import (
    add_hook,
    add_submodule,
    commit,
    contents,
    everything,
    git,
    make_repository,
    write_files,
)


@pytest.fixture
def place(project, worker_host):
    worker_host.start_worker({"folders": 0.05})
    return project.new_worktree()


def wait_for_state(worktree, state):
    wait_until(Worktree.objects.filter(id=worktree.id, state=state).exists, f"it to be {state}")


def test_it_stops_the_agent_keeps_the_branch_and_saves_ignored_files(project, place):
    worktree, folder = place
    chat = project.worker_host.new_chat(worktree)
    agent = chat.begin_turn()
    chat.send("queued")
    write_files(folder, {".env": "KEY=edited\n", "cache/read-only/a.log": ""})
    (folder / "cache/read-only").chmod(0o500)
    saved = project.remove(worktree)
    assert (agent.alive, list(folder.parent.glob("*topic*")), saved["ref"]) == (False, [], "")
    assert not list(folder.parent.glob(".removing-*"))
    assert contents(saved["folder"]) == {
        ".env": (b"KEY=edited\n", False),
        "cache/read-only/a.log": (b"", False),
    }
    assert git(project.folder, "worktree", "list").count("\n") == 0
    assert git(project.folder, "branch", "--list", worktree.branch)
    assert (chat.turns, chat.states) == (["stopped"], ["delivered", "rejected"])
    with refused("worktree_removed"):
        chat.send("again")


@pytest.mark.parametrize("work", ["edited", "untracked", "staged only"])
def test_uncommitted_work_refuses_it_and_cuts_no_turn(project, place, work):
    worktree, folder = place
    agent = project.worker_host.new_chat(worktree).begin_turn()
    write_files(folder, {"new" if work == "untracked" else "README.md": "Changed\n"})
    if work == "staged only":
        git(folder, "add", "README.md")
        write_files(folder, {"README.md": "Hello\n"})
    before = everything(folder)
    with refused("unsaved_work", "new" if work == "untracked" else "README.md"):
        project.remove(worktree)
    assert (everything(folder), agent.alive) == (before, True)


@pytest.mark.parametrize("delete_branch", [False, True])
def test_forced_it_saves_everything_and_recreating_brings_that_back(
    project, place, delete_branch, monkeypatch
):
    worktree, folder = place
    monkeypatch.setattr("sessions_app.git.snapshots.taking.LARGEST_FILE", 50)
    write_files(folder, {"tracked and large": "x" * 51})
    commit(folder, {})
    write_files(folder, {"too large for a turn's snapshot": "y" * 51})
    head = git(folder, "rev-parse", "HEAD")
    write_files(project.folder, {".env": "KEY=main\n"})
    write_files(folder, {"README.md": "Changed\r\n", "new/file": "2", ".env": "KEY=edited\n"})
    before = contents(folder)
    saved = project.remove(worktree, True, worktree.branch if delete_branch else None)
    assert project.stored("show", f"{saved['ref']}:new/file") == "2"
    assert bool(git(project.folder, "branch", "--list", worktree.branch)) != delete_branch
    git(project.folder, "gc", "--prune=now")
    project.do(operations.recreate, worktree.id)
    assert (contents(folder), git(folder, "rev-parse", "HEAD")) == (before, head)
    assert git(folder, "branch", "--show-current") == worktree.branch


def test_the_saved_commit_holds_what_was_staged_and_deletes_only_what_was_deleted(
    project, place, tmp_path, monkeypatch
):
    worktree, folder = place
    monkeypatch.setattr("sessions_app.git.snapshots.taking.LARGEST_FILE", 500)
    add_submodule(folder, make_repository(tmp_path / "library"))
    write_files(folder, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "1\r\n"})
    head = commit(folder, {"large": "x" * 501, "far/file": "1", "gone": "2"})
    git(folder, "sparse-checkout", "set", "near")
    write_files(folder, {"README.md": "Staged\n"})
    git(folder, "add", "README.md")
    write_files(folder, {"README.md": "Changed\n"})
    (folder / "gone").unlink()
    ref = project.remove(worktree, force=True)["ref"]
    assert project.stored("show", f"{ref}~:README.md") == "Staged"
    assert project.stored("diff", "--name-status", head, ref) == "M\tREADME.md\nD\tgone"
    project.do(operations.recreate, worktree.id)
    assert git(folder, "diff", "--name-status") == "M\tREADME.md\nD\tgone"


def test_an_ignored_repository_refuses_it_and_a_submodule_at_a_tag_does_not(
    project, place, tmp_path
):
    worktree, folder = place
    library = make_repository(tmp_path / "library")
    git(library, "checkout", "--detach")
    commit(library, {"version": "1"})
    git(library, "tag", "v1")
    git(library, "checkout", "main")
    git(add_submodule(folder, library), "checkout", "v1")
    commit(folder, {".gitignore": "scratch\n"})
    make_repository(folder / "scratch")
    with refused("nested_repository", "scratch"):
        project.remove(worktree, force=True)
    shutil.rmtree(folder / "scratch")
    project.remove(worktree)


def test_a_recreation_that_fails_loses_no_detached_commit(project, place):
    worktree, folder = place
    git(folder, "checkout", "--detach")
    head = commit(folder, {"committed": "1"})
    shutil.rmtree(folder)
    wait_for_state(worktree, "missing")
    hook = add_hook(project.folder, "post-checkout", "exit 1")
    with refused("git_failed"):
        project.do(operations.recreate, worktree.id)
    hook.unlink()
    git(project.folder, "gc", "--prune=now")
    project.do(operations.recreate, worktree.id)
    assert git(folder, "rev-parse", "HEAD") == head


@pytest.mark.parametrize("how", ["detached", "branch deleted"])
def test_commits_that_no_branch_would_hold_are_kept(project, place, how):
    worktree, folder = place
    if how == "detached":
        git(folder, "checkout", "--detach")
    head = commit(folder, {"committed": "1"})
    saved = project.remove(worktree, delete_branch=None if how == "detached" else worktree.branch)
    assert project.stored("rev-parse", saved["ref"]) == head


@pytest.mark.parametrize("work", ["edited", "committed", "stashed"])
def test_work_in_a_submodule_refuses_even_a_forced_removal(project, place, work, tmp_path):
    worktree, folder = place
    inner = add_submodule(folder, make_repository(tmp_path / "library"))
    pinned = git(inner, "rev-parse", "HEAD")
    write_files(inner, {"README.md": "Changed\n"})
    if work != "edited":
        git(inner, *(["stash"] if work == "stashed" else ["commit", "-am", "Change"]))
    with refused("nested_repository", "vendor"):
        project.remove(worktree, force=True)
    git(inner, "stash", "clear")
    git(inner, "reset", "--hard", pinned)
    project.remove(worktree)
    assert not folder.exists()


def test_commits_in_a_submodule_that_is_no_longer_checked_out_refuse_it(project, place, tmp_path):
    worktree, folder = place
    commit(add_submodule(folder, make_repository(tmp_path / "library")), {"unpushed": "1"})
    git(folder, "rm", "--force", "vendor")
    with refused("nested_repository", "modules/vendor"):
        project.remove(worktree, force=True)


def test_it_is_refused_if_locked_on_another_branch_or_without_a_snapshot(
    project, place, monkeypatch
):
    worktree, folder = place
    with refused("main_checkout"):
        project.remove(project.worker_host.worktree)
    git(folder, "worktree", "lock", folder)
    with refused("worktree_locked"):
        project.remove(worktree, force=True)
    git(folder, "worktree", "unlock", folder)
    with refused("branch_changed"):
        project.remove(worktree, delete_branch="main")

    def fail(*_):
        raise GitError("git_failed", "The disk is full.")

    monkeypatch.setattr(Snapshots, "take", fail)
    with refused("git_failed", "disk is full"):
        project.remove(worktree, force=True)
    assert (folder / "README.md").exists()


def test_a_vanished_worktree_refuses_sends_until_it_is_recreated(project, place, puppets):
    worktree, folder = place
    commit(folder, {"committed": "1"})
    chat = project.worker_host.new_chat(worktree)
    stranded = chat.warm()
    shutil.rmtree(folder)
    wait_for_state(worktree, "missing")
    with refused("worktree_missing", str(folder)):
        chat.send("hello")
    stranded.wait_until_gone()
    project.do(operations.recreate, worktree.id)
    chat.send("hello")
    assert Path(puppets.next().ready().answer().folder, "committed").exists()


def test_a_worktree_that_comes_back_is_ready_and_a_missing_one_can_be_removed(project, place):
    worktree, folder = place
    away = folder.rename(folder.with_name("away"))
    wait_for_state(worktree, "missing")
    away.rename(folder)
    wait_for_state(worktree, "ready")
    shutil.rmtree(folder)
    wait_for_state(worktree, "missing")
    project.remove(worktree)
    assert str(folder) not in git(project.folder, "worktree", "list")


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_overlook_is_unsaved_work_too(project, place, flag):
    worktree, folder = place
    git(folder, "update-index", flag, "README.md", ".gitignore")
    write_files(folder, {"README.md": "Local settings"})
    with refused("unsaved_work", "work: README.md."):
        project.remove(worktree)
    saved = project.remove(worktree, force=True)
    assert project.stored("show", f"{saved['ref']}:README.md") == "Local settings"


def test_a_missing_worktrees_record_is_kept_while_it_holds_a_submodules_commits(
    project, place, tmp_path
):
    worktree, folder = place
    commit(add_submodule(folder, make_repository(tmp_path / "library")), {"unpushed": ""})
    shutil.rmtree(folder)
    wait_for_state(worktree, "missing")
    with refused("nested_repository", "modules/vendor"):
        project.remove(worktree, force=True)
    with refused("nested_repository", "modules/vendor"):
        project.do(operations.recreate, worktree.id)
