"""Opening what lies in a folder that an agent writes to, one name at a time and through no link."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedRandom
from pathlib import Path, PurePath
from typing import cast

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def opened_folder(root: str | Path, names: Sequence[str], *, make: bool = False) -> Iterator[int]:
    folder = os.open(os.path.realpath(root), FOLDER)
    try:
        for name in names:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def opened_file(root: str | Path, name: str | Path, *, write: bool = False) -> BufferedRandom:
    """Raises OSError unless it is a plain file below the root, reached by no link."""
    *parents, last = PurePath(name).parts
    if {"/", ".."} & {*parents, last}:
        raise OSError(errno.EINVAL, "Not a name in that folder", str(name))
    flags = (os.O_RDWR if write else os.O_RDONLY) | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    with opened_folder(root, parents) as folder:
        descriptor = os.open(last, flags, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a plain file", str(name))
    return cast(BufferedRandom, os.fdopen(descriptor, "r+b" if write else "rb"))
