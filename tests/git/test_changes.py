import hashlib
import os

import pytest

from sessions_app.git import changes
from sessions_app.git.changes import changes_since, position
from sessions_app.git.diffs import hunks_between
from sessions_app.git.files import find_files
from sessions_app.git.trees import shown_name
from tests.git.odd_files import ODD_FILES
from tests.support.repositories import (
    add_submodule,
    commit,
    everything,
    git,
    make_repository,
    write_files,
)

LINES = "".join(f"line {number}\n" for number in range(20))


def listed(tree, since="HEAD", store=None):
    return {file.path: file for file in changes_since(str(tree), since, store).files}


def test_commits_edits_and_new_files_count_but_not_what_the_base_did_since(repository, tree):
    commit(repository, {"elsewhere.txt": "x\n" * 50})
    commit(tree, {"committed.txt": "1\n", ".gitignore": "*.log\n"})
    write_files(tree, {"README.md": "Hi\n", "new.txt": "1\n2", "x.log": "1\n", "blob": b"\0\n"})
    os.mkfifo(tree / "pipe")
    at = position(str(tree), str(repository), "")
    assert (at.branch, at.base, at.ahead, at.behind) == ("topic", "main", 1, 1)
    assert {
        p: (f.status, f.added, f.removed, f.kind) for p, f in listed(tree, at.fork_point).items()
    } == {
        ".gitignore": ("added", 1, 0, "text"),
        "README.md": ("modified", 1, 1, "text"),
        "blob": ("added", 0, 0, "binary"),
        "committed.txt": ("added", 1, 0, "text"),
        "new.txt": ("added", 2, 0, "text"),
    }


def test_renames_modes_and_links_are_found_without_touching_the_index(tree):
    commit(tree, {"old.txt": LINES, "run": "x\n", "gone": "y\n", "same": "z\n", "swap": "s\n"})
    (tree / "old.txt").unlink()
    (tree / "gone").unlink()
    (tree / "swap").unlink()
    write_files(tree, {"sub/new.txt": LINES + "more\n", "same": "z\n", "swap/inner": "i\n"})
    (tree / "run").chmod(0o755)
    (tree / "link").symlink_to("nowhere")
    before, found = everything(tree), listed(tree)
    assert {path: (file.status, file.old_path, file.new_mode) for path, file in found.items()} == {
        "sub/new.txt": ("renamed", "old.txt", "100644"),
        "run": ("modified", "", "100755"),
        "link": ("added", "", "120000"),
        "gone": ("deleted", "", ""),
        "swap": ("deleted", "", ""),
        "swap/inner": ("added", "", "100644"),
    }
    assert everything(tree) == before


def test_odd_files_read_the_same_under_unusual_configuration(tree, unusual, snapshots):
    write_files(tree, ODD_FILES | {"README.md": "Hello\n\nworld\n"})
    found = listed(tree, store=snapshots.store)
    assert found.keys() == {*map(shown_name, ODD_FILES), "README.md"}

    def diff(path):
        return hunks_between(snapshots.store, found[path].old_blob, found[path].new_blob)[0]

    assert diff("README.md") == "@@ -1 +1,3 @@\n Hello\n+\n+world\n"
    assert diff("latin-\\xe9.txt") == "@@ -0,0 +1 @@\n+caf\ufffd\n"
    assert not unusual.exists()


def test_line_ends_that_git_converts_are_no_change(tree):
    commit(tree, {"unix.txt": "1\n2\n", "dos.txt": "1\r\n2\r\n"})
    git(tree, "config", "core.autocrlf", "true")
    write_files(tree, {"unix.txt": "1\r\n2\r\n", "dos.txt": "1\r\n2\r\n3\r\n"})
    assert [(f.path, f.added, f.removed) for f in listed(tree).values()] == [("dos.txt", 1, 0)]


def test_a_filtered_file_that_was_just_checked_out_is_no_change(tree):
    git(tree, "config", "filter.x.clean", "tr a-z A-Z")
    write_files(tree, {".gitattributes": "*.psd filter=x\n", "a.psd": "one", "b.psd": "two"})
    os.utime(tree / "a.psd", (1000.1, 1000.1))
    commit(tree, {})
    os.utime(git(tree, "rev-parse", "--git-path", "index"), (1000.2, 1000.2))
    write_files(tree, {"b.psd": "six"})
    assert [file.path for file in changes.uncommitted(str(tree))] == ["b.psd"]


def test_repositories_inside_are_named_and_not_entered(tree, tmp_path):
    commit(add_submodule(tree, make_repository(tmp_path / "library")), {"more": ""})
    make_repository(tree / "cloned", {})
    assert {p: f.kind for p, f in listed(tree).items()} == dict.fromkeys(
        ["cloned", "vendor"], "repository"
    )


def test_edits_inside_a_submodule_are_one_row(tree, tmp_path):
    inner = add_submodule(tree, make_repository(tmp_path / "library"))
    assert not listed(tree)
    write_files(inner, {"README.md": "Edited\n"})
    assert {path: file.kind for path, file in listed(tree).items()} == {"vendor": "repository"}


def test_what_is_only_staged_is_listed_as_git_status_lists_it(tree):
    commit(tree, {"both": "1\n", "leaving": "2\n"})
    write_files(tree, {"README.md": "Staged\n", "both": "staged\n", "added": "3\n"})
    git(tree, "add", "--all")
    git(tree, "rm", "--cached", "leaving")
    write_files(tree, {"README.md": "Hello\n", "both": "on disk\n"})
    (tree / "added").unlink()
    assert (
        git(tree, "status", "--short") == "MM README.md\nAD added\nMM both\nD  leaving\n?? leaving"
    )
    assert {path: (file.status, file.staged_only) for path, file in listed(tree).items()} == {
        "README.md": ("modified", True),
        "added": ("added", True),
        "both": ("modified", False),
        "leaving": ("deleted", True),
    }


def test_an_lfs_file_that_was_written_again_is_a_change_only_if_it_differs(tree):
    digest = hashlib.sha256(b"picture").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 7\n"
    commit(tree, {".gitattributes": "*.psd filter=lfs\n", "a.psd": pointer, "b.psd": pointer})
    write_files(tree, {"a.psd": "picture", "b.psd": "PICTURE"})
    assert list(listed(tree)) == ["b.psd"]


def test_a_turns_changes_follow_the_attributes_too(tree, snapshots):
    write_files(tree, {".gitattributes": "*.lock binary\n"})
    before = snapshots.take("turn").moment
    write_files(tree, {"a.lock": "text\n"})
    [file] = changes.changes_between(snapshots.store, before, snapshots.take().moment).files
    assert file.kind == "binary"


def test_past_the_limits_files_are_only_named_or_counted(tree, monkeypatch):
    monkeypatch.setattr(changes, "MOST_FILES", 3)
    monkeypatch.setattr(changes, "LARGEST_FILE", 10)
    write_files(tree, {"a": "x" * 11, **{f"b{number}": "1\n" for number in range(4)}})
    found = changes_since(str(tree), "HEAD")
    assert ([file.kind for file in found.files], found.unlisted) == (["large", "text", "text"], 2)


def test_no_commit_a_detached_head_and_a_rebase_are_shown_as_they_are(tmp_path):
    folder = make_repository(tmp_path / "empty", {})
    git(folder, "symbolic-ref", "HEAD", "refs/heads/trunk")
    write_files(folder, {"a": "1\n"})
    at = position(str(folder), str(folder), "gone")
    assert (at.branch, at.base, list(listed(folder, at.fork_point))) == ("trunk", "trunk", ["a"])
    first = commit(folder, {})
    commit(folder, {"a": "2\n"})
    git(folder, "checkout", "-b", "other", first)
    commit(folder, {"a": "3\n"})
    with pytest.raises(AssertionError, match="could not apply"):
        git(folder, "rebase", "trunk")
    at = position(str(folder), str(folder), "trunk")
    assert (at.branch, at.under_way, listed(folder)["a"].status) == ("", "rebase", "modified")


def test_files_are_found_by_name_first_and_ignored_ones_not_at_all(tmp_path):
    tracked = {"views/base.py": "", "app/Views.py": "", "previews.py": "", ".gitignore": "*.pyc"}
    repository = make_repository(tmp_path, tracked)
    write_files(repository, {"views_new.py": "", "views.pyc": ""})
    found = find_files(str(repository), "VIEWS")
    assert found == ["app/Views.py", "views_new.py", "previews.py", "views/base.py"]


def test_files_are_found_in_a_plain_folder(tmp_path):
    write_files(tmp_path, {"notes/über.md": ""})
    assert find_files(str(tmp_path), "ÜBER") == ["notes/über.md"]
