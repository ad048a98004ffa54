"""One file's diff. It is named by its two blobs, so it cannot change while it is being read."""

import os

from sessions_app.git.blobs import require_blob
from sessions_app.git.command import run_git
from sessions_app.git.snapshots.store import Store

MOST_LINES = 20_000
MOST_CHARACTERS = 2_000_000


def hunks_between(store: Store, old_blob: str, new_blob: str, *options: str) -> tuple[str, bool]:
    """Unified hunks, and whether they were cut. An empty id stands for no file."""
    for blob in filter(None, (old_blob, new_blob)):
        require_blob(store, blob)
    if not (old_blob and new_blob):
        nothing = store.everything.git("hash-object", "-w", "--stdin").strip()
        old_blob, new_blob = old_blob or nothing, new_blob or nothing
    plain = ("--no-color", "--text", "--unified=3", "--inter-hunk-context=0", "--no-relative")
    variables = store.variables | {"GIT_DIFF_OPTS": ""}
    asking = ("diff", *plain, *options, old_blob, new_blob, "--")
    patch = run_git(store.checkout, *asking, variables=variables)
    _header, mark, rest = patch.partition("\n@@")
    whole = os.fsencode(mark[1:] + rest).decode(errors="replace")
    kept = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES])
    return kept, len(kept) < len(whole)
