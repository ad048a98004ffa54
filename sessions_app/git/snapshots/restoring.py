"""Putting a snapshot's files back. Nothing is overwritten that a safety snapshot does not hold."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from orca_web.platform.english import _
from sessions_app.git.browsing.paths import delete_file
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.taking import IGNORED, Snapshot, Snapshots
from sessions_app.git.trees import (
    Difference,
    Entry,
    differences_between,
    index_info,
    scratch_index,
    shown_name,
)


def restore(
    snapshots: Snapshots,
    target: str,
    saved: Callable[[Snapshot], object],
    *,
    only: Collection[str] | None = None,
    spare: Collection[str] = (),
    began_from: str = "",
) -> None:
    """`saved` hears of the safety snapshot before any file is touched.

    `spare` names files and folders that are not to be deleted, though the target lacks them.
    To finish a try that was cut short, pass its safety snapshot as `began_from`. A failure puts
    the files back as they were before the first try.
    """
    snapshots.require(target)
    if began_from:
        snapshots.take()
        # A file that was made since is no part of it.
        only = [shown_name(d.new.path) for d in _differences(snapshots, began_from, target, only)]
    safety = _save_before_restoring(snapshots, target, only)
    if not began_from:
        saved(safety)
    spared = set(map(PurePath, {*spare, *snapshots.could_not_hold(target)}))
    differences = [
        each
        for each in _differences(snapshots, safety.tree, target, only)
        if each.new.exists or not is_within(PurePath(each.old.path), spared)
    ]
    try:
        _write(snapshots, differences)
    except (GitError, OSError):
        with suppress(GitError, OSError):  # the user needs the first failure's reason
            origin = began_from or safety.tree
            half_done = _save_before_restoring(snapshots, origin, only).tree
            _write(snapshots, _differences(snapshots, half_done, origin, only))
        raise


def in_the_way(root: Path, paths: Iterable[str]) -> set[str]:
    """Whatever writing files at these paths would replace, even if it is ignored."""
    return {name for path in paths for name in _in_the_way(root, PurePath(path))}


def delete_files(root: Path, names: Iterable[str]) -> None:
    for path in map(PurePath, names):
        # Something else may stand there by now: a folder, or a link that leads elsewhere.
        if _blocking_parent(root, path) is None and not _is_folder(root / path):
            delete_file(root, path)


def _save_before_restoring(
    snapshots: Snapshots, target: str, only: Collection[str] | None
) -> Snapshot:
    differences = _differences(snapshots, snapshots.take().tree, target, only)
    unheld = (each.new.path for each in differences if not each.old.exists)
    return snapshots.take("safety", in_the_way(Path(snapshots.worktree), unheld))


def _write(snapshots: Snapshots, differences: list[Difference]) -> None:
    root = Path(snapshots.worktree)
    surplus = [each.old for each in differences if not each.new.exists]
    delete_files(root, (e.path for e in surplus if PurePath(e.path).name == ".gitignore"))
    wanted = [each.new for each in differences if each.new.exists]
    _with_index_of(snapshots, wanted, "checkout-index", "--all", "--force")
    # A file that was ignored back then is missing from the snapshot, but was not missing.
    ignored = _with_index_of(snapshots, surplus, *IGNORED)
    delete_files(root, {entry.path for entry in surplus} - set(ignored))


def _with_index_of(snapshots: Snapshots, entries: list[Entry], *command: str) -> list[str]:
    with scratch_index() as index:
        snapshots.git("update-index", "-z", "--index-info", stdin=index_info(entries), index=index)
        return snapshots.fields(*command, index=index)


def _differences(
    snapshots: Snapshots, old: str, new: str, only: Collection[str] | None
) -> list[Difference]:
    found = differences_between(snapshots.store.everything, old, new)
    chosen = set(only or ())
    return [each for each in found if only is None or shown_name(each.new.path) in chosen]


def is_within(path: PurePath, places: set[PurePath]) -> bool:
    return bool(places) and not places.isdisjoint([path, *path.parents])


def _in_the_way(root: Path, path: PurePath) -> list[str]:
    if blocker := _blocking_parent(root, path):
        return [str(blocker)]
    if not _is_folder(root / path):
        return [str(path)]
    names = []
    for parent, folders, files in os.walk(root / path):
        if ".git" in folders + files:
            raise GitError(
                "nested_repository",
                _(
                    "The repository %(parent)s is in the way, and a snapshot cannot hold it. Move "
                    "it first."
                )
                % {"parent": shown_name(parent)},
            )
        names += [str(Path(parent, name).relative_to(root)) for name in folders + files]
    return names


def _blocking_parent(root: Path, path: PurePath) -> PurePath | None:
    return next((up for up in reversed(path.parents[:-1]) if not _is_folder(root / up)), None)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
