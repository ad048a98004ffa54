import pytest

from sessions_app.git.snapshots.discarding import discard
from sessions_app.git.trees import shown_name
from tests.git.odd_files import ODD_FILES
from tests.git.refusal import refused
from tests.git.turns import take_back
from tests.support.repositories import (
    add_submodule,
    commit,
    contents,
    everything,
    git,
    make_repository,
    write_files,
)
from tests.support.stores import collect_garbage


def test_a_name_that_is_no_change_is_refused(tree, snapshots):
    with refused("not_changed", "../shop/README.md"):
        discard(snapshots, "topic", ["../shop/README.md"])


def test_a_discard_can_be_undone_without_touching_other_files(tree, snapshots):
    commit(tree, {"old": "a\nb\nc\n", "gone": "x"})
    clean = contents(tree)
    git(tree, "mv", "old", "new")
    (tree / "gone").unlink()
    write_files(tree, ODD_FILES | {"README.md": "Changed\n", "other": "1"})
    dirty = contents(tree)
    names = [*map(shown_name, ODD_FILES), "new", "gone", "README.md"]
    done = discard(snapshots, "topic", names)
    assert contents(tree) == clean | {"other": (b"1", False)}
    assert git(tree, "status", "--porcelain") == "?? other"
    write_files(tree, {"other": "2"})
    take_back(snapshots, done.undo)
    assert contents(tree) == dirty | {"other": (b"2", False)}


@pytest.mark.parametrize(("old", "new"), [("notes", "notes/today"), ("notes/today", "notes")])
def test_undoing_a_discard_brings_back_what_stood_in_its_way(tree, snapshots, old, new):
    commit(tree, {old: "Theirs\n"})
    git(tree, "rm", old)
    write_files(tree, {new: "Mine\n"})
    before = contents(tree)
    done = discard(snapshots, "topic", [old])
    assert (tree / old).read_text() == "Theirs\n"
    take_back(snapshots, done.undo)
    assert contents(tree) == before


def test_a_discard_whose_filter_fails_changes_nothing(tree, snapshots):
    commit(tree, {".gitattributes": "*.psd filter=x\n", "a.psd": "1"})
    write_files(tree, {"a.psd": "Mine\n", "new": "2"})
    git(tree, "add", "new")
    for key, value in {"clean": "cat", "smudge": "false", "required": "true"}.items():
        git(tree, "config", f"filter.x.{key}", value)
    before = everything(tree)
    with refused("git_failed", "smudge"):
        discard(snapshots, "topic", ["a.psd", "new"])
    assert everything(tree) == before


def test_a_submodule_is_never_discarded(tree, snapshots, tmp_path):
    commit(add_submodule(tree, make_repository(tmp_path / "library")), {"more": ""})
    with refused("nested_repository", "vendor"):
        discard(snapshots, "topic", ["vendor"])


@pytest.mark.parametrize("on_disk", ["On disk\n", "Hello\n"])
def test_an_undo_brings_back_the_staged_version(tree, snapshots, on_disk):
    write_files(tree, {"README.md": "Staged\n", "added": "Staged, then deleted\n"})
    git(tree, "add", "--all")
    write_files(tree, {"README.md": on_disk})
    (tree / "added").unlink()
    before = everything(tree)
    done = discard(snapshots, "topic", ["README.md", "added"])
    assert git(tree, "status", "--porcelain") == ""
    collect_garbage(tree)
    take_back(snapshots, done.undo)
    assert everything(tree) == before
    assert git(tree, "show", ":README.md", ":added") == "Staged\nStaged, then deleted"


def test_an_undo_keeps_a_later_edit_or_refuses(tree, snapshots):
    commit(tree, {"a": "1\n2\n3\n4\n5\n"})
    write_files(tree, {"a": "one\n2\n3\n4\n5\n"})
    done = discard(snapshots, "topic", ["a"])
    for later in ("uno\n2\n3\n4\n5\n", None):
        write_files(tree, {"a": later}) if later else (tree / "a").unlink()
        before = everything(tree)
        with refused("changed_since", "a"):
            take_back(snapshots, done.undo)
        assert everything(tree) == before
    write_files(tree, {"a": "1\n2\n3\n4\nfive\n"})
    take_back(snapshots, done.undo)
    assert (tree / "a").read_text() == "one\n2\n3\n4\nfive\n"


def test_a_file_with_a_conflict_can_be_discarded_and_brought_back(tree, snapshots):
    write_files(tree, {"README.md": "Stashed\n"})
    git(tree, "stash")
    commit(tree, {"README.md": "Committed\n"})
    with pytest.raises(AssertionError):
        git(tree, "stash", "pop")
    before = contents(tree)
    done = discard(snapshots, "topic", ["README.md"])
    assert git(tree, "status", "--porcelain") == ""
    take_back(snapshots, done.undo)
    assert contents(tree) == before
