"""Running git where none of a worktree's links can be followed.

Git looks at a name and then opens it. In between, a sandbox could swap it for a link, and so have
git read or write any file of the user's. A mount of git's own has the kernel refuse that.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _

OPENING_FILES = {
    *("add", "checkout", "checkout-index", "commit", "merge", "read-tree", "reset", "restore"),
    "update-index",
}
SCRIPT = """
mount=$1; shift
"$mount" --rbind "$0" "$0" && "$mount" -o remount,bind,nosymfollow "$0" && exec "$@"
"""
CANNOT = _(
    "Git must work on sandboxed files through a mount that follows no link, and "
    "that failed. It takes Linux 5.10, util-linux 2.38, and an `unshare --user "
    "--mount` that AppArmor allows."
)

_has_worked = threading.Event()


def following_no_link(folder: str | Path) -> list[str]:
    """To go before a command, unless there is `links_trouble`."""
    unshare, mount = (shutil.which(name) or name for name in ("unshare", "mount"))
    apart = (unshare, "--mount", "--map-current-user", "--keep-caps")
    # With the rights that mounting took, git would commit files that the user cannot read.
    as_before = (unshare, "--map-current-user") if os.geteuid() else ()
    return [*apart, "/bin/sh", "-c", SCRIPT, os.path.realpath(folder), mount, *as_before]


def links_trouble() -> str:
    """Empty if this system can do that."""
    if not _has_worked.is_set():
        with suppress(OSError), tempfile.TemporaryDirectory() as folder:
            (link := Path(folder, "link")).symlink_to("/")
            trial = [*following_no_link(folder), "test", "!", "-d", str(link)]
            if not subprocess.run(trial, capture_output=True, check=False).returncode:
                _has_worked.set()
    return "" if _has_worked.is_set() else CANNOT
