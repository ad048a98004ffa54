import shutil
import subprocess
from pathlib import Path

import pytest

from review_app.landing.actions import merge_into_base
from sessions_app.actions.worktrees import operations
from sessions_app.git import changes
from sessions_app.git.shipping import committing
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.worktrees.creating import create_worktree, plan_worktree
from tests.git.refusal import refused
from tests.support.repositories import add_hook, commit, contents, git, write_files


@pytest.fixture
def make(project, worker_host):
    git(project.folder, "crypt", "init")
    attributes = "*.key filter=git-crypt diff=git-crypt\n"
    commit(project.folder, {".gitattributes": attributes, "a.key": "PLAIN first\n"})

    def make_():
        plan = plan_worktree(
            str(project.folder), "topic", "", worker_host.config.worktrees_dir, (), ()
        )
        create_worktree(str(project.folder), plan)
        return worker_host.repository.worktrees.create(path=plan.path, branch="topic"), Path(
            plan.path
        )

    yield make_
    every_object = ["git", "-C", project.folder, "cat-file", "--batch", "--batch-all-objects"]
    assert b"PLAIN" not in subprocess.run(every_object, capture_output=True, check=True).stdout


def test_secrets_are_committed_merged_removed_and_recreated_encrypted(
    project, worker_host, worker, make
):
    worktree, folder = make()
    assert ((folder / "a.key").read_text(), changes.uncommitted(str(folder))) == (
        "PLAIN first\n",
        [],
    )
    write_files(folder, {"a.key": "PLAIN second\n", "b.key": "PLAIN new\n"})
    changes.changes_since(str(folder), "HEAD", project.store)
    Snapshots(str(folder), worker_host.config.data.snapshots(worktree.id)).take("turn")
    project.do(operations.commit, worktree.id, "topic", "Rotate", None)
    commit(project.folder, {"c.key": "PLAIN theirs\n"})
    hook = add_hook(project.folder, "pre-merge-commit", "grep -q theirs c.key")
    project.do(merge_into_base, worktree.id, "topic", "main", False, "")
    hook.unlink()
    project.do(operations.update_from_base, worktree.id, "topic", "main")
    assert contents(folder) == contents(project.folder)
    assert (project.folder / "b.key").read_text() == "PLAIN new\n"

    write_files(folder, {"a.key": "PLAIN staged\n", "b.key": "PLAIN staged too\n"})
    git(folder, "add", "--all")
    write_files(folder, {"a.key": "PLAIN edited\n", "d.key": "PLAIN untracked\n"})
    before = contents(folder), git(folder, "status", "--porcelain")
    project.remove(worktree, True, "topic")
    project.do(operations.recreate, worktree.id)
    assert (contents(folder), git(folder, "status", "--porcelain")) == before

    project.do(operations.commit, worktree.id, "topic", "More", None)
    shutil.copy(folder / "b.key", folder / "copy")
    (folder / "copy").replace(folder / "b.key")  # rewritten, and the same
    assert changes.uncommitted(str(folder)) == []
    project.remove(worktree)
    assert (project.folder / ".git/git-crypt/keys/default").exists()


def test_a_locked_repository_gets_worktrees_but_no_secret_is_committed(project, make):
    git(project.folder, "crypt", "lock")
    _worktree, folder = make()
    write_files(folder, {"b.key": "PLAIN new\n", "open": "1"})
    with refused("repository_locked", "b.key"):
        committing.commit(str(folder), "topic", "Add", None)
    committing.commit(str(folder), "topic", "Add", ["open"])
