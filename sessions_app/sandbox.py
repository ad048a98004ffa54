"""Whether this machine can run a command apart from its files and its network."""

import shutil
import subprocess
import sys

# Root would otherwise keep the right to mount a folder again, writable.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")


def sandbox_trouble() -> str:
    """Empty if bubblewrap works here."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux."
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed. Install the package `bubblewrap`, and restart Orca."
    trial = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"]
    tried = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    return f"bubblewrap does not work here: {tried.stderr.strip()}" if tried.returncode else ""
