"""A move or a merge that was cut short at each of git's own steps."""

import pytest

from sessions_app.git.shipping import conflicts, merging
from tests.support.repositories import add_worktree, commit, everything, git, make_repository


@pytest.mark.parametrize("written", ["nothing", "one file", "the files and the index", "all"])
def test_a_move_is_whole_or_undone_and_the_users_edit_stays(tmp_path, written):
    main = make_repository(tmp_path / "main", {"changed": "1", "deleted": "1", "mine": "1"})
    old, topic = git(main, "rev-parse", "HEAD"), add_worktree(main)
    (topic / "deleted").unlink()
    new = commit(topic, {"changed": "2", "new/file": "2"})
    (main / "mine").write_text("My edit")
    expected = everything(main)
    if written == "one file":
        (main / "changed").write_text("2")
        (main / "deleted").unlink()
    elif written == "the files and the index":
        git(main, "read-tree", "-m", "-u", old, new)
    elif written == "all":
        git(main, "merge", "topic")
        expected = everything(main)
    for name in ("index", "next-index-1", "HEAD", "ORIG_HEAD", "refs/heads/main"):
        (main / f".git/{name}.lock").touch()

    merging.recover_move(str(main), "main", old, new)
    assert (everything(main), list(main.rglob("*.lock"))) == (expected, [])
    merging.move_forward(str(main), "main", old, new)
    assert (git(main, "rev-parse", "HEAD"), git(main, "status", "--short")) == (new, "M mine")


@pytest.mark.parametrize("written", ["the files", "the index", "MERGE_HEAD", "all"])
def test_a_merge_is_whole_or_undone_and_the_users_edit_stays(tmp_path, written):
    main = make_repository(tmp_path / "main", {"disputed": "1\n", "deleted": "1", "mine": "1"})
    topic = add_worktree(main)
    (topic / "deleted").unlink()
    theirs = commit(topic, {"disputed": "2\n", "new/file": "2"})
    old = commit(main, {"disputed": "3\n"})
    (main / "mine").write_text("My edit")
    expected = everything(main)
    conflicts.begin_merge(str(main), theirs, "Merge")
    if written == "all":
        expected = everything(main)
    else:
        (main / ".git/MERGE_MSG").unlink()
    if written in ("the files", "the index"):
        (main / ".git/MERGE_HEAD").unlink()
    if written == "the files":
        git(main, "read-tree", "--reset", old)

    merging.recover_merge(str(main), old, theirs)
    assert (everything(main), (main / ".git/MERGE_HEAD").exists()) == (expected, written == "all")
