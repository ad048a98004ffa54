"""Moving what an earlier Orca kept under the user's `refs/orca/` into the store.

A ref is deleted only once the store has all that it names, so this can be cut short and repeated.
"""

import re

from sessions_app.git.command import run_git
from sessions_app.git.snapshots.objects import lines
from sessions_app.git.snapshots.store import Held, Store
from sessions_app.git.worktrees import saved_work

SNAPSHOT = re.compile(r"refs/orca/snapshots/(\w+)/(turn|safety)/(\d+)")


def move_old_refs(store: Store) -> None:
    with store.locked(alone=True, name="moving.lock"):
        listing = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/orca/")
        refs = dict(map(str.split, run_git(store.checkout, *listing).splitlines()))
        snapshots = {ref: found.groups() for ref in refs if (found := SNAPSHOT.fullmatch(ref))}
        saved = [ref for ref in refs if ref.startswith(saved_work.REFS)]
        for ref in saved:
            saved_work.keep(store, ref.removeprefix(saved_work.REFS), refs[ref])
        with store.locked():
            store.copy(Held([refs[ref] for ref in snapshots]), store.kept)
            for ref, (owner, purpose, milliseconds) in snapshots.items():
                store.pin(owner, f"{purpose}-{milliseconds}000000", Held([refs[ref]]))
        # A removed worktree has no folder here, and is recreated from its last safety snapshot.
        last = {owner: ref for ref, (owner, purpose, _) in snapshots.items() if purpose == "safety"}
        for owner, ref in last.items():
            if not (store.path.parent / owner / "index").exists():
                saved_work.keep_tree(store, refs[ref])
        if orders := lines(f"delete {ref} {refs[ref]}" for ref in [*snapshots, *saved]):
            run_git(store.checkout, "update-ref", "--stdin", stdin=orders)
