"""A bare git folder of Orca's own, and copying objects into and out of it."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from orca_web.platform.english import _
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError

SPARE_DISK = 1_000_000_000  # or a tenth of a smaller disk
MANY = 5000
ALWAYS_FITS = 1_000_000  # a disk that is nearly full must not stop a small discard


def create_git_folder(path: Path, object_format: str) -> None:
    """Not by `git init`, whose templates and ref format are the user's to choose."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as holder:
        draft = Path(holder, "draft")
        for folder in ("objects/pack", "refs"):
            (draft / folder).mkdir(parents=True)
        (draft / "HEAD").write_text("ref: refs/heads/none\n")
        (draft / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\n[gc]\nauto = 0\n"
            f"[extensions]\nobjectformat = {object_format}\n"
        )
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():  # else another process was first
                raise


def object_variables(own: Path, *borrowed: Path) -> dict[str, str]:
    """Git writes to `own`, but only what none of them has."""
    escaped = (str(path).replace("\\", "\\\\").replace('"', '\\"') for path in borrowed)
    return {
        "GIT_OBJECT_DIRECTORY": str(own),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(f'"{path}"' for path in escaped),
    }


def lines(words: Iterable[str]) -> str:
    return "".join(f"{word}\n" for word in words)


def fits(folder: Path, size: int) -> bool:
    disk = shutil.disk_usage(folder)
    spare = min(SPARE_DISK, disk.total // 10)
    return size <= max(disk.free - spare, min(ALWAYS_FITS, disk.free // 2))


def require_room(folder: Path, size: int) -> None:
    if not fits(folder, size):
        raise GitError(
            "disk_full",
            _(
                "The disk that holds %(folder)s is too full for another %(size)s MB. Free some "
                "space, or have git ignore large files."
            )
            % {"folder": folder, "size": f"{size / 1000000.0:,.0f}"},
        )


class Objects:
    """One object folder, which may also read from others."""

    def __init__(self, git_folder: Path, path: Path, *borrowed: Path) -> None:
        self.path, self._git_folder = path, git_folder
        self._variables = object_variables(path, *borrowed)

    def git(self, *command: str, variables: dict[str, str] | None = None, **how: Any) -> str:
        variables = {"GIT_DIR": str(self._git_folder), **self._variables, **(variables or {})}
        return run_git(self._git_folder, *command, variables=variables, **how)

    def within(self, trees: Iterable[str], known: Iterable[str] = ()) -> list[str]:
        """Each tree, followed by what it holds that no earlier or `known` one does."""
        listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any")
        given = lines([*trees, *(f"^{tree}" for tree in known)])
        return self.git(*listing, "--ignore-missing", "--stdin", stdin=given, slow=True).split()

    def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """On disk, of those that exist."""
        asking = ("cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize:disk)")
        found = map(str.split, self.git(*asking, stdin=lines(ids)).splitlines()) if ids else ()
        return {name: int(size) for name, size in found if size.isdigit()}

    def pack(self, listing: Sequence[str], *options: str) -> list[str]:
        """Returns the names of the packs that it wrote."""
        packing = ("pack-objects", "--quiet", "--delta-base-offset", "--threads=1", *options)
        base = str(self.path / "pack/pack")
        return self.git(*packing, base, stdin=lines(listing), slow=True).split() if listing else []

    def copy_from(
        self, sources: Sequence[Path], ids: Collection[str], largest: float = float("inf")
    ) -> None:
        """Those that it lacks and that a source has. A partial clone does not have them all."""
        if len(ids) > MANY:  # git is slow to find that it lacks an object
            listing = ("cat-file", "--batch-all-objects", "--unordered", "--buffer")
            lacking = set(ids) - set(self.git(*listing, "--batch-check=%(objectname)").split())
        else:
            lacking = set(ids) - self.sizes(ids).keys()
        both = Objects(self._git_folder, self.path, *sources)
        sizes = {name: size for name, size in both.sizes(lacking).items() if size <= largest}
        require_room(self.path, sum(sizes.values()))
        both.pack([name for name in ids if name in sizes], "--window=0")
