import os

from sessions_app.git.changes import Measure, measure
from sessions_app.git.files import find_files
from tests.support.repositories import commit, git, make_repository, write_files


def test_commits_edits_and_new_files_count_but_not_what_main_did_since(tmp_path):
    main = make_repository(tmp_path / "main", {"a.txt": "1\n2\n3\n", ".gitignore": "*.log\n"})
    tree = tmp_path / "tree"
    git(main, "worktree", "add", "-b", "topic", tree)
    commit(main, {"elsewhere.txt": "x\n" * 50})
    commit(tree, {"committed.txt": "1\n"})
    write_files(tree, {"a.txt": "1\n", "new é.txt": "1\n2", "x.log": "1\n", "blob": b"\0\n"})
    (tree / "link").symlink_to("a.txt")
    os.mkfifo(tree / "pipe")
    assert measure(str(tree), str(main)) == Measure("topic", added=3, removed=2)


def test_a_repository_with_no_commit_and_a_detached_head_are_measured_too(tmp_path):
    empty = make_repository(tmp_path / "empty", {})
    write_files(empty, {"staged": "1\n", "loose": "1\n"})
    git(empty, "add", "staged")
    assert measure(str(empty), str(empty)) == Measure("main", added=2, removed=0)
    git(empty, "checkout", "--detach", commit(empty, {}))
    assert measure(str(empty), str(empty)) == Measure("", added=0, removed=0)


def test_files_are_found_by_name_first_and_ignored_ones_not_at_all(tmp_path):
    tracked = {"views/base.py": "", "app/Views.py": "", "previews.py": "", ".gitignore": "*.pyc"}
    repository = make_repository(tmp_path, tracked)
    write_files(repository, {"views_new.py": "", "views.pyc": ""})
    found = find_files(str(repository), "VIEWS")
    assert found == ["app/Views.py", "views_new.py", "previews.py", "views/base.py"]


def test_files_are_found_in_a_plain_folder(tmp_path):
    write_files(tmp_path, {"notes/über.md": ""})
    assert find_files(str(tmp_path), "ÜBER") == ["notes/über.md"]
