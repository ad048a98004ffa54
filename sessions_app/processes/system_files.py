"""Where the system's own files would mislead a sandbox, or tell it too much."""

import os
import pwd
import re
import shlex
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessions_app.rules.sandbox import Mount

ORDINARY_ID = "1000"  # as which root appears
FRESH_FOR = 10  # seconds


def private_settings(folder: Path = Path("/etc")) -> list[Path]:
    """What we can read there and others cannot, such as Orca's own settings or a server's key."""
    return _private_settings(folder, time.monotonic() // FRESH_FOR)


def account_files(scratch: Path, home: Path) -> list[Mount]:
    """Many programs fail for a user who has no name, and LDAP or systemd cannot tell it inside."""
    name, user, group = "sandbox", ORDINARY_ID, ORDINARY_ID
    if os.geteuid():
        user, group = str(os.geteuid()), str(os.getegid())
        with suppress(KeyError):
            name = pwd.getpwuid(os.geteuid()).pw_name
    mounts = []
    for file, number, rest in (("passwd", user, f"{group}::{home}:/bin/sh"), ("group", group, "")):
        system = Path("/etc", file)
        known = system.read_bytes()
        if not (os.geteuid() and re.search(rf"(?m)^[^:]*:[^:]*:{number}:".encode(), known)):
            (scratch / file).write_bytes(os.fsencode(f"{name}:x:{number}:{rest}\n") + known)
            mounts.append(Mount(scratch / file, system.resolve()))
    return mounts


def login_files(scratch: Path, home: Path, search_path: str) -> list[Mount]:
    """A login shell, as Codex uses, resets PATH, and the user's own profile does not show."""
    (scratch / "profile").write_bytes(os.fsencode(f"export PATH={shlex.quote(search_path)}\n"))
    return [Mount(scratch / "profile", home / name) for name in (".profile", ".zprofile")]


@lru_cache(1)
def _private_settings(folder: Path, _period: float) -> list[Path]:
    return list(_private_in(str(folder)))


def _private_in(folder: str) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (each for each in entries if not each.is_symlink()):
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry, os.X_OK if entry.is_dir() else os.R_OK):
                    yield Path(entry)
            elif entry.is_dir():
                yield from _private_in(entry.path)
