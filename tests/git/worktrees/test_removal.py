from contextlib import suppress

import pytest

from sessions_app.git.worktrees import removal
from sessions_app.git.worktrees.unsaved_work import check_removable
from tests.git.refusal import refused
from tests.support.repositories import commit, git, write_files


def test_work_in_a_tracked_folder_with_a_repository_of_its_own_is_saved(
    repository, tree, snapshots, tmp_path
):
    commit(tree, {"app/edited": "1", "app/same": "Same"})
    git(tree, "init", "app")
    write_files(tree, {"app/edited": "Edited", "app/new": "New"})
    saved = removal.save(str(repository), snapshots, tmp_path / "saved", dirty=True)
    held = [git(snapshots.store.saved, "show", f"{saved.ref}:app/{n}") for n in ("edited", "new")]
    assert held == ["Edited", "New"]


@pytest.mark.parametrize("operation", ["rebase", "merge"])
def test_work_that_git_has_put_aside_refuses_even_a_forced_removal(repository, tree, operation):
    commit(repository, {"README.md": "Theirs\n"})
    commit(tree, {"README.md": "Ours\n", "notes": "1"})
    write_files(tree, {"notes": "The only copy"})
    with suppress(AssertionError):  # it stops at the conflict
        git(tree, operation, "--autostash", "main")
    with refused("operation_under_way", "put uncommitted work aside"):
        check_removable(str(repository), str(tree), force=True)
    git(tree, operation, "--abort")
    assert check_removable(str(repository), str(tree), force=True)
