"""Keeping a store's snapshots within their age, their number and their budget of bytes.

The budget is for earlier versions. One copy of the files as they last were comes on top of it,
or a large repository could have no snapshots at all.
"""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from sessions_app.git.snapshots.objects import fits, lines
from sessions_app.git.snapshots.store import LATEST, Held, Store, read_pin

DAY = 24 * 60 * 60
KEPT_FOR = 30 * DAY
MOST_TURN_SNAPSHOTS = 400  # for each worktree; a turn has two
MOST_PACKS = 40
SLACK = 4  # it is packed again when it has grown by this part of the budget


def prune(store: Store, budget: int) -> None:
    with store.locked(alone=True, name="pruning.lock"):
        _drop(_expired(store))
        record = store.path / "packed"
        size, packs = _size(store)
        packed = int(record.read_text() or 0) if record.exists() else 0
        stale = record.exists() and record.stat().st_mtime < time.time() - DAY
        if size - packed > budget // SLACK or packs > MOST_PACKS or stale:
            _collect(store)
            while _drop(_past_budget(store, budget - budget // SLACK)):
                _collect(store)
            record.write_text(str(_size(store)[0]))
        elif not record.exists():
            record.touch()
    store.trim_scratch()


def forget(store: Store, *owners: str) -> None:
    """Frees removed worktrees' snapshots, apart from those that an Undo may still need."""
    for owner in owners:
        shutil.rmtree(store.path.parent / owner, ignore_errors=True)
    with store.locked(alone=True, name="pruning.lock"):
        pins = [pin for owner in owners for pin in store.pins.glob(f"{owner}/*")]
        if _drop([pin for pin in pins if not pin.name.startswith("safety")]):
            _collect(store)
            (store.path / "packed").write_text(str(_size(store)[0]))


def sweep(store: Store) -> None:
    """Deletes what a snapshot that failed has left. It needs no free space."""
    with store.locked(alone=True, name="pruning.lock"):
        _sweep(store)


def _sweep(store: Store) -> None:
    with store.locked(alone=True):
        wanted = _wanted(store)
        for path in [*store.kept.path.glob("??/*"), *store.kept.path.glob("pack/tmp_*")]:
            if path.parent.name + path.name not in wanted:
                path.unlink()


def _collect(store: Store) -> None:
    """Packs what is pinned, so that versions of a file share their bytes, and deletes the rest."""
    _sweep(store)
    if not fits(store.path, _size(store)[0]):
        return
    # The long part is done while snapshots go on.
    packed = _wanted(store)
    try:
        packs = _pack(store, packed.values())
        with store.locked(alone=True):
            packs += _pack(store, (v for k, v in _wanted(store).items() if k not in packed))
            # An index goes before its pack, so that git never finds one without the other.
            for path in [*sorted(store.kept.path.glob("pack/*")), *store.kept.path.glob("??/*")]:
                if path.stem.removeprefix("pack-") not in packs:
                    path.unlink()
    finally:
        _sweep(store)


def _pack(store: Store, listing: Iterable[str]) -> list[str]:
    return store.kept.pack(list(listing), "--window-memory=128m")


def _wanted(store: Store) -> dict[str, str]:
    """Each pinned object, with the line that tells git which file it is a version of."""
    held = _held_by(store.pins.glob("*/[!.]*"))
    asking = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
    listed = store.kept.git(*asking, stdin=lines(held.trees), slow=True).split("\n")[:-1]
    return {line.partition(" ")[0]: line for line in [*store.kept.sizes(held.commits), *listed]}


def _held_by(pins: Iterable[Path]) -> Held:
    each = list(map(read_pin, pins))
    return Held(
        list(dict.fromkeys(tree for held in each for tree in held.trees)),
        {commit for held in each for commit in held.commits},
    )


def _expired(store: Store) -> list[Path]:
    since = time.time() - KEPT_FOR
    old = [pin for pin in store.pins.glob("*/safety-*") if _made_at(pin) < since]
    for owner in store.pins.glob("*"):
        turns = _newest_first(owner.glob("turn-*"))
        old += [pin for pin in turns[1:MOST_TURN_SNAPSHOTS] if _made_at(pin) < since]
        old += turns[MOST_TURN_SNAPSHOTS:]
    return old


def _past_budget(store: Store, budget: int) -> list[Path]:
    """Turns go first, since a safety snapshot may be the only copy of what was discarded."""
    safety = _newest_first(store.pins.glob("*/safety-*"))
    pins = [*safety, *_newest_first(store.pins.glob("*/turn-*"))]
    present = _held_by(store.pins.glob(f"*/{LATEST}")).trees
    listed = store.kept.within(_held_by(pins).trees, known=present)
    sizes, total, fitting = store.kept.sizes(listed), 0, set[str | None]()
    # A tree is listed just before what it adds, so it fits if the list does up to the next one.
    roots, last = set(_held_by(pins).trees), None
    for name in listed:
        if name in roots:
            fitting.add(last)
            last = name
        total += sizes.get(name, 0)
        if total > budget:
            break
    else:
        return []
    too_much = (roots & set(listed)) - fitting
    fresh = {pin for pin in safety if _made_at(pin) > time.time() - DAY}
    return [pin for pin in pins if pin not in fresh and too_much & set(read_pin(pin).trees)]


def _drop(pins: list[Path]) -> bool:
    for pin in pins:
        pin.unlink(missing_ok=True)
    return bool(pins)


def _newest_first(pins: Iterable[Path]) -> list[Path]:
    return sorted(pins, key=_made_at, reverse=True)


def _made_at(pin: Path) -> float:
    return int(pin.name.partition("-")[2]) / 1e9


def _size(store: Store) -> tuple[int, int]:
    """Its bytes on disk, and its number of packs."""
    counted = dict(line.split(": ") for line in store.kept.git("count-objects", "-v").splitlines())
    kilobytes = sum(int(counted[key]) for key in ("size", "size-pack", "size-garbage"))
    return kilobytes * 1024, int(counted["packs"])
