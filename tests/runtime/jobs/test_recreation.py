import shutil

import pytest

from sessions_app.actions import jobs
from sessions_app.actions.worktrees import commands, operations
from sessions_app.git.worktrees import recreating
from sessions_app.models import Worktree
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import commit, contents, git, write_files

STATUS = ["MM README.md", "R  old -> renamed", "A  staged", "?? untracked"]


@pytest.fixture
def place(project, worker_host):
    """A worktree with a commit of its own, and work of each kind."""
    commit(project.folder, {".gitignore": ".env\n*.db\n", "old": "a\nb\n"})
    worker_host.start_worker({"folders": 0.05})
    worktree, folder = project.new_worktree()
    commit(folder, {"own": "1"})
    git(folder, "mv", "old", "renamed")
    write_files(folder, {"README.md": "Staged\n", "staged": "1"})
    git(folder, "add", "--all")
    write_files(folder, {"README.md": "Edited\n", "untracked": "2", ".env": "MINE", "a.db": "Rows"})
    return worktree, folder


def whole(folder):
    views = [("status", "--porcelain"), ("ls-files", "--stage"), ("rev-parse", "HEAD")]
    return contents(folder), [git(folder, *view) for view in views]


def recreate(project, worktree):
    return project.do(operations.recreate, worktree.id)["result"]


def commit_on(project, branch, files, *, new=False):
    """In another worktree, which stays."""
    other = project.folder.with_name("other")
    git(project.folder, "worktree", "add", other, *(["-b", branch] if new else [branch]))
    commit(other, files)
    return other


@pytest.mark.parametrize("namesake", ["checked out", "free"])
@pytest.mark.parametrize("merged", [False, True])
def test_a_new_branch_of_the_same_name_is_not_taken_for_the_old(project, place, namesake, merged):
    worktree, folder = place
    if merged:
        git(project.folder, "merge", worktree.branch)
    before = whole(folder)
    project.remove(worktree, True, worktree.branch)
    git(project.folder, "gc", "--prune=now")
    other = commit_on(project, worktree.branch, {"theirs": "1"}, new=True)
    theirs = git(other, "rev-parse", "HEAD")
    if namesake == "free":
        git(other, "checkout", "--detach")
    assert recreate(project, worktree)["branch"] == f"{worktree.branch}-2"
    assert (whole(folder), git(folder, "rev-parse", worktree.branch)) == (before, theirs)


@pytest.mark.parametrize("rewritten", [False, True])
def test_work_follows_a_branch_that_has_moved_in_other_files(project, place, rewritten):
    worktree, folder = place
    files = contents(folder)
    project.remove(worktree, force=True)
    other = commit_on(project, worktree.branch, {"own": "2"})
    if rewritten:
        git(other, "reset", "--soft", "main")
        commit(other, {}, "Squashed")
    git(other, "checkout", "--detach")
    assert recreate(project, worktree)["branch"] == worktree.branch
    assert contents(folder) == files | {"own": (b"2", False)}
    assert git(folder, "status", "--porcelain").splitlines() == STATUS


@pytest.mark.parametrize("theirs", ["README.md", "untracked/inside"])
def test_work_gets_a_new_branch_if_its_own_has_moved_in_the_same_files(project, place, theirs):
    worktree, folder = place
    before = whole(folder)
    project.remove(worktree, force=True)
    git(commit_on(project, worktree.branch, {theirs: "Theirs"}), "checkout", "--detach")
    assert "was left alone" in recreate(project, worktree)["warning"]
    assert whole(folder) == before


@pytest.mark.parametrize("ending", ["true", "false", "killed"])
def test_the_setup_command_sees_the_saved_files_and_cannot_replace_them(
    project, worker_host, ending
):
    worktree, folder = project.new_worktree()
    write_files(folder, {".env": "MINE", "README.md": "Edited\n"})
    last = "touch began.log; sleep 600" if ending == "killed" else ending
    command = f"cp .env seen.log; echo EXAMPLE > .env; git checkout README.md; {last}"
    commands.change_repository(
        project.requester, worker_host.repository.id, {"setup_command": command}
    )
    first = worker_host.start_worker_process() if ending == "killed" else worker_host.start_worker()
    wait_until(worker_host.repository.host.workers.exists, "the worker")
    project.remove(worktree, force=True)
    recreate(project, worktree)
    if ending == "killed":
        wait_until((folder / "began.log").exists, "the setup command")
        first.kill()
        worker_host.start_worker()
    wait_until(lambda: not worktree.jobs.open().exists(), "the setup command to end")
    found = [(folder / name).read_text() for name in ("seen.log", ".env", "README.md")]
    assert found == ["MINE", "MINE", "Edited\n"]


def test_a_recreation_that_failed_half_way_can_be_tried_again(project, place, monkeypatch):
    worktree, folder = place
    before = whole(folder)
    project.remove(worktree, True, worktree.branch)
    with monkeypatch.context() as patch, refused("file_error"):
        patch.setattr(recreating, "copy_file", lambda name, *_: (folder / "no" / name).touch())
        recreate(project, worktree)
    assert recreate(project, worktree)["branch"] == worktree.branch
    assert whole(folder) == before


@pytest.mark.parametrize("removed_first", [False, True])
def test_what_was_staged_in_a_folder_that_vanished_comes_back(project, place, removed_first):
    worktree, folder = place
    index = git(folder, "ls-files", "--stage")
    shutil.rmtree(folder)
    wait_until(Worktree.objects.filter(state="missing").exists, "it to be missed")
    if removed_first:
        project.remove(worktree)
    recreate(project, worktree)
    assert (git(folder, "ls-files", "--stage"), git(folder, "diff")) == (index, "")


def test_a_conflict_and_an_intent_to_add_do_not_come_back_as_staged(project, worker):
    worktree, folder = project.new_worktree()
    commit(project.folder, {"README.md": "Theirs\n"})
    commit(folder, {"README.md": "Ours\n"})
    with pytest.raises(AssertionError):
        git(folder, "merge", "main")
    write_files(folder, {"planned": "1"})
    git(folder, "add", "--intent-to-add", "planned")
    files = contents(folder)
    project.remove(worktree, force=True)
    recreate(project, worktree)
    assert (contents(folder), git(folder, "diff", "--cached")) == (files, "")


def test_work_that_was_saved_under_the_repositorys_own_refs_comes_back(project, place, tmp_path):
    """The record, refs and folder are as the first release left them."""
    worktree, folder = place
    before, head = whole(folder), git(folder, "rev-parse", "HEAD")
    git(folder, "commit", "--message=Staged work")
    files = commit(folder, {}, "Uncommitted work")
    saved = {"branch": worktree.branch, "head": head, "folder": str(tmp_path / "kept")}
    saved |= {"ref": "refs/orca/saved/1", "tree": git(folder, "rev-parse", "HEAD^{tree}")}
    git(folder, "update-ref", saved["ref"], files)
    git(folder, "update-ref", f"refs/orca/snapshots/{worktree.id.hex}/safety/1", saved["tree"])
    write_files(saved["folder"], {".env": "MINE", "a.db": "Rows"})
    Worktree.objects.filter(id=worktree.id).update(state="removed", saved=saved)
    git(project.folder, "worktree", "remove", "--force", folder)
    git(project.folder, "branch", "-D", worktree.branch)
    jobs.outcome_of(operations.recreate(project.requester, worktree.id))
    assert whole(folder) == before
