"""Running git where none of a worktree's links can be followed.

Git looks at a name and then opens it. In between, a sandbox could swap it for a link, and so have
git read or write any file of the user's. A mount of git's own has the kernel refuse that.
"""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

OPENING_FILES = {
    *("add", "checkout", "checkout-index", "commit", "merge", "read-tree", "reset", "restore"),
    "update-index",
}
SCRIPT = """
mount=$1; shift
"$mount" --rbind "$0" "$0" && "$mount" -o remount,bind,nosymfollow "$0" && exec "$@"
"""


def following_no_link(folder: str | Path) -> list[str]:
    """To go before a command. It is empty where the system cannot do this."""
    return _wrapper(folder) if _works() else []


def _wrapper(folder: str | Path) -> list[str]:
    unshare, mount = (shutil.which(name) or name for name in ("unshare", "mount"))
    apart = (unshare, "--mount", "--map-current-user", "--keep-caps")
    return [*apart, "/bin/sh", "-c", SCRIPT, os.path.realpath(folder), mount]


@cache
def _works() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder, "link")).symlink_to("/")
        trial = [*_wrapper(folder), "test", "!", "-d", str(link)]
        try:
            return not subprocess.run(trial, capture_output=True, check=False).returncode
        except FileNotFoundError:
            return False
