"""What every agent's `sandbox_needs` is made of, and reading what an agent in a sandbox wrote."""

import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_file
from sessions_app.providers.contract import Environment, Launch
from sessions_app.providers.files import users_home
from sessions_app.rules.sandbox import Mount

MOST_HOPS, MOST_ENTRIES = 16, 2000
MOST_CARRIED = 2**30  # bytes of one conversation


def variables_like(pattern: str, environment: Environment) -> dict[str, str]:
    return {name: value for name, value in environment.items() if re.fullmatch(pattern, name)}


def shown(launch: Launch, path: Path, depth: int = 0) -> list[Mount]:
    """A file or folder of the user's, to read at its own place. Nothing if it is missing.

    It may be a link, as into a folder of dotfiles. So may what lies up to `depth` levels in it.
    """
    if not (real := users_own(launch, path)):
        return []
    mounts = [Mount(real, path)]
    for link in islice(_links(real, depth), MOST_ENTRIES):
        target = users_own(launch, link)
        # Inside, a relative link starts from the place where its folder shows.
        start = path / link.parent.relative_to(real)
        place = Path(os.path.normpath(start / link.readlink()))
        if target and not place.is_relative_to(path):
            mounts.append(Mount(target, place))
    return mounts


def users_own(launch: Launch, path: Path) -> Path | None:
    """Where it really is, unless it is missing, or an agent could have bent the way there."""
    assert launch.sandbox_home
    writable = (launch.folder.resolve(), launch.sandbox_home.parents[3])  # and all worktrees
    home = users_home(launch.environment).resolve()
    real, ahead, hops = Path("/"), list(path.absolute().parts[1:]), 0
    if not path.exists():
        return None
    while ahead:
        step = Path(os.path.normpath(real / ahead.pop(0)))
        if any(step.is_relative_to(each) for each in writable) or hops > MOST_HOPS:
            return None
        if step.is_symlink():
            if any(step.is_relative_to(each) for each in launch.sandboxed_folders):
                return None
            ahead, hops = [*step.readlink().parts, *ahead], hops + 1
        else:
            real = step
    too_wide = any(each.is_relative_to(real) for each in (home, *writable))
    return real if not too_wide and (real.is_file() or real.is_dir()) else None


def _links(folder: Path, depth: int) -> Iterator[Path]:
    if depth:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, MOST_ENTRIES):
                if entry.is_symlink():
                    yield Path(entry)
                elif entry.is_dir() and entry.name not in (".git", "node_modules"):
                    yield from _links(Path(entry), depth - 1)


def open_plain(root: Path, relative: Path | str) -> BinaryIO:
    """A file below a folder that a sandbox writes to. Raises OSError for a link, a FIFO…"""
    file = opened_file(root, relative)
    if os.fstat(file.fileno()).st_size > MOST_CARRIED:
        file.close()
        raise OSError(
            _("%(root)s is not a plain file of at most 1 GiB.") % {"root": root / relative}
        )
    return file


def carry(source: BinaryIO, name: Path) -> None:
    """Gives an open file that name too, unless what has the name is as new.

    A sandbox may write in the name's own folder, but in none above it.
    """
    about = os.fstat(source.fileno())
    with suppress(FileNotFoundError):
        there = name.lstat()
        if stat.S_ISREG(there.st_mode) and there.st_mtime_ns >= about.st_mtime_ns:
            return
        if stat.S_ISDIR(there.st_mode):
            name.rename(name.with_name(f"{uuid.uuid4()}.old"))
    name.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = name.with_name(f"{uuid.uuid4()}.new")
    try:
        try:  # Python follows the link in /proc only if it is given a descriptor, which is unused.
            os.link(f"/proc/self/fd/{source.fileno()}", draft, src_dir_fd=source.fileno())
        except OSError:  # they are on two file systems
            with draft.open("xb") as copy:
                os.fchmod(copy.fileno(), 0o600)
                while copy.tell() < about.st_size and (part := source.read(2**20)):
                    copy.write(part)
                copy.flush()
                os.utime(copy.fileno(), ns=(about.st_atime_ns, about.st_mtime_ns))
        draft.replace(name)
    finally:
        draft.unlink(missing_ok=True)
