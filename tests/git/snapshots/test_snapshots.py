import random
import shutil

import pytest

from sessions_app.git.snapshots import restoring
from sessions_app.git.snapshots import taking as module
from sessions_app.git.snapshots.taking import Snapshots
from tests.git.odd_files import ODD_FILES
from tests.git.refusal import refused
from tests.support.repositories import (
    commit,
    contents,
    everything,
    git,
    make_repository,
    write_files,
)
from tests.support.stores import stored


def restore(snapshots, target, **how):
    """Returns the safety snapshot's tree."""
    saved = []
    restoring.restore(snapshots, target, saved.append, **how)
    return saved[0].tree if saved else None


def held(snapshots):
    listing = ("ls-tree", "-r", "-z", "--name-only", snapshots.take().tree)
    return set(stored(snapshots.store, *listing).split("\0")[:-1])


def test_bytes_come_back_exactly_and_the_users_git_state_is_left_alone(tree, snapshots):
    commit(tree, {".gitattributes": "*.txt text eol=crlf ident\n", "mixed.txt": "$Id$\n"})
    write_files(tree, {"README.md": "stashed\n"})
    git(tree, "stash")
    write_files(tree, {"staged": "1\n"})
    git(tree, "add", "staged")
    git(tree, "config", "core.autocrlf", "true")
    write_files(tree, ODD_FILES | {"mixed.txt": "$Id: x $\r\nlf\n", "staged": "2\n", "run": ""})
    (tree / "run").chmod(0o755)
    (tree / "link").symlink_to("/nowhere")
    before, target = everything(tree), snapshots.take("turn").tree

    for name in contents(tree):
        (tree / name).unlink()
    write_files(tree, {"new/deep/file": "x"})
    after = everything(tree)
    safety = restore(snapshots, target)
    assert everything(tree) == before
    assert not (tree / "new").exists()
    restore(snapshots, safety)
    assert everything(tree) == after


def test_no_configured_program_runs(tree, snapshots, unusual):
    target = snapshots.take("turn").tree
    write_files(tree, {"README.md": "Changed\n"})
    restore(snapshots, target)
    snapshots.prune(0)
    assert ((tree / "README.md").read_text(), unusual.exists()) == ("Hello\n", False)


def test_of_ignored_files_just_the_tracked_ones_are_held(repository, tree, snapshots):
    write_files(tree, {"a.log": "", "b.log": "", "c.tmp": ""})
    assert held(snapshots) == {"README.md", "a.log", "b.log", "c.tmp"}
    write_files(tree, {".gitignore": "*.log\n"})
    write_files(repository, {".git/info/exclude": "*.tmp\n"})
    assert held(snapshots) == {"README.md", ".gitignore"}
    git(tree, "add", "--force", "a.log")
    assert held(snapshots) == {"README.md", ".gitignore", "a.log"}


def test_a_file_that_was_ignored_back_then_is_not_deleted(tree, snapshots):
    write_files(tree, {".gitignore": ".env\n", ".env": "KEY=1\n"})
    before, target = contents(tree), snapshots.take("turn").tree
    (tree / ".gitignore").unlink()
    restore(snapshots, target)
    assert contents(tree) == before


def test_ignored_files_that_are_in_the_way_come_back_with_an_undo(tree, snapshots):
    write_files(tree, {"out": "a file", "notes.log": "old", "deep/file": ""})
    target = snapshots.take("turn").tree
    (tree / "out").unlink()
    shutil.rmtree(tree / "deep")
    write_files(
        tree, {".gitignore": "out\n*.log\ndeep\n", "out/a": "1", "notes.log": "new", "deep": "2"}
    )
    after = contents(tree)
    safety = restore(snapshots, target)
    assert (tree / "out").read_text() == "a file"
    restore(snapshots, safety)
    assert contents(tree) == after


def test_nothing_is_written_or_deleted_through_a_link(tree, snapshots, tmp_path):
    write_files(tmp_path, {"outside/file": "theirs"})
    write_files(tree, {"folder/file": "ours"})
    as_folder = snapshots.take("turn").tree
    shutil.rmtree(tree / "folder")
    (tree / "folder").symlink_to(tmp_path / "outside")
    as_link = restore(snapshots, as_folder)
    assert contents(tree)["folder/file"] == (b"ours", False)
    restore(snapshots, as_link)
    assert ((tree / "folder").is_symlink(), (tmp_path / "outside/file").read_text()) == (
        True,
        "theirs",
    )


def test_what_it_cannot_hold_is_named_and_left_alone(tree, snapshots, monkeypatch):
    monkeypatch.setattr(module, "LARGEST_FILE", 100)
    monkeypatch.setattr(module, "LARGEST_LFS_FILE", 10)
    write_files(tree, {"clone": "a file, for now"})
    in_its_way = snapshots.take("turn").tree
    (tree / "clone").unlink()
    target = snapshots.take("turn").tree
    make_repository(tree / "clone")
    write_files(tree, {"big": "x" * 101, "a.psd": "x" * 11, ".gitattributes": "*.psd filter=lfs\n"})
    taken = snapshots.take()
    assert (taken.nested, taken.left_out) == (["clone"], ["a.psd", "big"])
    with refused("nested_repository", "clone"):
        restore(snapshots, in_its_way)
    restore(snapshots, target)
    assert contents(tree).keys() == {"README.md", "big", "a.psd", "clone/README.md"}


def test_what_it_could_not_hold_is_not_deleted_once_it_can(tree, snapshots, monkeypatch):
    monkeypatch.setattr(module, "LARGEST_FILE", 100)
    make_repository(tree / "clone")
    write_files(tree, {"big": "x" * 101})
    target = snapshots.take("turn").tree
    shutil.rmtree(tree / "clone/.git")
    write_files(tree, {"big": "shrunk", "surplus": ""})
    restore(snapshots, target)
    assert contents(tree).keys() == {"README.md", "big", "clone/README.md"}


def test_too_much_untracked_data_is_refused_and_not_copied(tree, snapshots, monkeypatch):
    monkeypatch.setattr(module, "MOST_NEW_BYTES", 100)
    commit(tree, {"tracked": "x" * 200})
    write_files(tree, {"data/a": "a" * 50, "data/b": "b" * 60})
    with refused("too_much_untracked", "data/b"):
        snapshots.take()
    assert not snapshots.store.has(git(tree, "hash-object", "data/a"))
    write_files(tree, {".gitignore": "data"})
    assert "tracked" in held(snapshots)


def test_a_restore_that_fails_half_way_puts_the_files_back(tree, snapshots):
    write_files(tree, {"a": "old a", "z": "old z"})
    target = snapshots.take("turn").tree
    blob = stored(snapshots.store, "rev-parse", f"{target}:z")
    write_files(tree, {"a": "new a", "z": "new z"})
    before = contents(tree)
    (snapshots.store.kept.path / blob[:2] / blob[2:]).unlink()
    with refused("git_failed"):
        restore(snapshots, target)
    assert contents(tree) == before


def test_a_second_try_mends_a_half_written_file_and_spares_a_new_one(tree, snapshots):
    wanted, target = contents(tree), snapshots.take("turn").tree
    write_files(tree, {"README.md": "Changed\n", "surplus": ""})
    safety = snapshots.take("safety").tree
    write_files(tree, {"README.md": "He", "made since": "mine"})
    restore(snapshots, target, began_from=safety)
    assert contents(tree) == wanted | {"made since": (b"mine", False)}


def test_a_change_that_a_mere_look_has_seen_is_in_the_next_turns_snapshot(tree, snapshots):
    first = snapshots.take("turn").tree
    write_files(tree, {"new": ""})
    assert snapshots.take().tree == snapshots.take("turn").tree != first


def test_a_repository_with_sha256_ids_and_no_commit_works(tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "new")
    snapshots = Snapshots(str(tmp_path / "new"), tmp_path / "store")
    target = snapshots.take("turn").tree
    write_files(tmp_path / "new", {"a": ""})
    restore(snapshots, target)
    assert (len(target), contents(tmp_path / "new")) == (64, {})


@pytest.mark.parametrize("seed", range(4))
def test_any_state_can_be_reached_from_any_other(tree, snapshots, seed):
    dice, states = random.Random(seed), []
    for _ in range(8):
        for _ in range(4):
            path = tree.joinpath(*dice.choices("ab", k=dice.randint(1, 3)))
            for step in (*reversed(path.parents), path):
                if tree in step.parents and (step.is_symlink() or step.is_file()):
                    step.unlink()
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            if (roll := dice.random()) < 0.6:
                path.write_text(str(roll))
            elif roll < 0.8:
                path.symlink_to("..")
        states.append((snapshots.take("turn").tree, contents(tree)))
    for target, wanted in dice.sample(states, len(states)):
        restore(snapshots, target)
        assert contents(tree) == wanted
