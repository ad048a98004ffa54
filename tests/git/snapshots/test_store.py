"""What Orca stores is outside the user's repository, bounded, and safe from their git."""

import os
import random
import shlex
import shutil
from itertools import count

import pytest

from sessions_app.git import changes
from sessions_app.git.diffs import hunks_between
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots import objects, old_refs, pruning, restoring
from sessions_app.git.snapshots import store as store_module
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.git.worktrees import saved_work
from tests.git.refusal import refused
from tests.support.repositories import add_worktree, commit, contents, git, write_files
from tests.support.stores import collect_garbage, stored

MB = 1_000_000


@pytest.fixture
def store(snapshots):
    return snapshots.store


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def noise(seed, size=MB):
    return random.Random(seed).randbytes(size)


def test_nothing_is_added_to_the_users_refs_or_objects(repository, tree, snapshots, store):
    write_files(tree, {"staged": "1"})
    git(tree, "add", "staged")
    before = contents(repository / ".git/objects"), git(tree, "for-each-ref")
    write_files(tree, {"secret": "KEY=1\n", "README.md": "Changed\n"})
    snapshots.take("turn"), snapshots.take("safety"), changes.uncommitted(str(tree))
    for file in changes.changes_since(str(tree), "HEAD", store).files:
        assert hunks_between(store, file.old_blob, file.new_blob)[0]
    snapshots.prune(0)
    assert (contents(repository / ".git/objects"), git(tree, "for-each-ref")) == before


def test_a_snapshot_outlasts_the_commit_whose_blobs_it_shares(tree, snapshots):
    commit(tree, {"shared": "only in this commit"})
    wanted, target = contents(tree), snapshots.take("turn").moment
    commit(tree, {"shared": "amended"})
    git(tree, "reset", "--hard", "main")
    collect_garbage(tree)
    restoring.restore(snapshots, target, lambda _saved: None)
    assert contents(tree) == wanted


def test_old_turns_make_way_when_the_budget_is_spent(tree, snapshots, store):
    write_files(tree, {"discarded": noise("discarded")})
    safety, turns = snapshots.take("safety").moment, []
    (tree / "discarded").unlink()
    for turn in range(12):
        write_files(tree, {"db.sqlite3": noise(turn)})
        turns.append(snapshots.take("turn").moment)
        snapshots.prune(6 * MB)
        assert size_of(store.path) < (6 + 1.1) * MB  # the files as they are now come on top
    left = [each for each in turns if store.has(each)]
    assert 3 <= len(left) < 7
    assert left == turns[-len(left) :]
    assert stored(store, "cat-file", "-s", f"{safety}:discarded") == str(MB)
    assert {stored(store, "cat-file", "-s", f"{each}:db.sqlite3") for each in left} == {str(MB)}
    with refused("no_snapshot"):
        snapshots.require(turns[0])


def test_versions_of_a_file_share_their_bytes(tree, snapshots, store):
    turns = []
    for turn in range(10):
        write_files(tree, {"db.sqlite3": noise("rows") + noise(turn, 1000)})
        turns.append(snapshots.take("turn").moment)
        snapshots.prune(3 * MB)
    assert all(map(store.has, turns))
    assert size_of(store.path) < 2 * MB


def test_snapshots_go_by_number_and_by_age(tree, snapshots, store, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_TURN_SNAPSHOTS", 2)
    monkeypatch.setattr(pruning, "MOST_PACKS", -1)
    taken = []
    for number, purpose in enumerate(["safety", "turn", "turn", "turn"]):
        write_files(tree, {"count": str(number)})
        taken.append(snapshots.take(purpose).moment)
    snapshots.prune(MB)
    assert list(map(store.has, taken)) == [True, False, True, True]
    monkeypatch.setattr(pruning, "KEPT_FOR", -1)
    snapshots.prune(MB)
    assert list(map(store.has, taken)) == [False, False, False, True]


def test_a_removed_worktrees_turns_are_freed_and_its_neighbours_are_not(
    repository, tree, snapshots, store
):
    other = Snapshots(str(add_worktree(repository, "other")), snapshots.stores / "two")
    write_files(other.worktree, {"theirs": "1"})
    theirs = other.take("turn").moment
    write_files(tree, {"big": noise(1)})
    snapshots.take("turn")
    pruning.forget(store, snapshots.owner)
    assert size_of(snapshots.stores) < MB / 10
    assert stored(store, "show", f"{theirs}:theirs") == "1"


def test_a_snapshot_that_would_fill_the_disk_is_refused(tree, snapshots, store, monkeypatch):
    snapshots.take("turn")
    usage = shutil.disk_usage(tree)._replace(total=100 * MB, free=12 * MB)
    monkeypatch.setattr(objects.shutil, "disk_usage", lambda _folder: usage)
    write_files(tree, {"big": noise(1, 3 * MB)})
    with refused("disk_full", "3 MB"):
        snapshots.take("turn")
    assert size_of(store.path) < MB
    write_files(tree, {"big": "small"})
    assert stored(store, "show", f"{snapshots.take('turn').tree}:big") == "small"


def test_a_snapshot_that_fails_half_way_leaves_no_litter(tree, snapshots, store, monkeypatch):
    snapshots.take("turn")
    before, real = contents(store.kept.path), Snapshots.git

    def failing(self, *command, **how):
        if command == ("write-tree",):
            write_files(store.kept.path, {"ab/tmp_obj_1": "half", "pack/tmp_pack_1": "half"})
            raise GitError("git_failed", "No space left on device")
        return real(self, *command, **how)

    write_files(tree, {"big": noise(1)})
    with monkeypatch.context() as patch, refused("git_failed"):
        patch.setattr(Snapshots, "git", failing)
        snapshots.take("turn")
    assert contents(store.kept.path).keys() <= before.keys()
    assert stored(store, "cat-file", "-s", f"{snapshots.take('turn').tree}:big") == str(MB)


def test_a_store_that_was_deleted_is_made_again(tree, snapshots, store):
    write_files(tree, {"new": "1"})
    first = snapshots.take("turn").moment
    shutil.rmtree(store.path)
    again = Snapshots(str(tree), snapshots.stores / snapshots.owner)
    assert again.take("turn").moment == first
    assert stored(again.store, "show", f"{first}:new") == "1"


def test_the_panels_blobs_are_bounded(tree, store, monkeypatch):
    monkeypatch.setattr(store_module, "SCRATCH_BYTES", 2.5 * MB)
    for edit in range(6):
        write_files(tree, {"data": noise(edit)})
        [file] = changes.changes_since(str(tree), "HEAD", store).files
        assert store.has(file.new_blob)
        assert size_of(store.path) < 2.6 * MB


@pytest.mark.parametrize("main_is_rewritten", [False, True])
def test_saved_work_comes_back_by_its_command_whatever_the_repository_lost(
    repository, tmp_path, main_is_rewritten
):
    store = Store(repository, tmp_path / 'odd: "data" folder')
    commit(repository, {"history": noise(1)})
    commit(repository, {"history": "short"})
    tree = add_worktree(repository)
    commit(tree, {"first": "1"})
    tip = commit(tree, {"second": "2"})
    ref = saved_work.keep(store, "one", tip, "topic")
    git(repository, "worktree", "remove", tree)
    git(repository, "branch", "-D", "topic")
    if main_is_rewritten:
        git(repository, "commit", "--amend", "-m", "Other words")
    collect_garbage(repository)
    pruning.prune(store, 0)
    assert size_of(store.saved) < MB / 10  # the history that main has is not copied

    git(repository, *shlex.split(saved_work.command(store, ref))[1:])
    git(repository, "checkout", "saved-one")
    assert contents(repository).keys() == {"README.md", "history", "first", "second"}
    git(repository, "fsck", "--full")
    shallow = git(repository, "rev-parse", "--is-shallow-repository")
    assert main_is_rewritten or shallow == "false"


def test_saved_commits_return_to_the_repository_for_a_new_branch(repository, tree, store):
    commit(tree, {"first": "1"})
    tip = commit(tree, {"second": "2"})
    saved_work.keep(store, "one", tip, "topic")
    git(tree, "reset", "--hard", "main")
    collect_garbage(repository)
    assert saved_work.bring_back(store, tip)
    git(tree, "reset", "--hard", tip)
    git(repository, "fsck", "--full")


def test_old_refs_are_moved_wherever_the_move_is_cut_short(repository, tree, snapshots, store):
    commit(tree, {"old": "from an earlier Orca"})
    old_tree, saved = git(tree, "rev-parse", "HEAD^{tree}", "HEAD").split()
    git(tree, "reset", "--hard", "main")
    git(tree, "update-ref", "refs/orca/snapshots/one/turn/4102444800000", old_tree)
    git(tree, "update-ref", "refs/orca/saved/20260101-000000-abcdef", saved)

    class Killed(BaseException):
        pass

    real = os.replace
    for last in count():
        steps = iter(range(last))

        def dying(*arguments, steps=steps):
            if next(steps, None) is None:
                raise Killed
            return real(*arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "replace", dying)
            try:
                old_refs.move_old_refs(store)
                break
            except Killed:
                collect_garbage(repository)
    old_refs.move_old_refs(store)
    assert last > 2
    assert git(tree, "for-each-ref", "refs/orca") == ""
    collect_garbage(repository)
    snapshots.prune(0.1 * MB)
    restoring.restore(snapshots, old_tree, lambda _saved: None)
    assert (tree / "old").read_text() == "from an earlier Orca"
    assert saved_work.find(store, "refs/orca/saved/20260101-000000-abcdef") == saved
