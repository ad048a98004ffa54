"""Where Orca keeps what it stores of one repository's uncommitted files.

Nothing here is in the user's refs or objects, where a push could publish it, and nothing here
leans on them, since their `git gc` knows nothing of us. A store has three sets of objects:

- `snapshots.git` has a copy of everything that a pin names. `pruning` deletes the rest.
- `scratch` has what was hashed only to be shown or compared. The oldest go first.
- `saved.git` has the work of removed worktrees, for good. See `saved_work`.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sessions_app.git.checkout import git_folder
from sessions_app.git.command import git_line, run_git
from sessions_app.git.snapshots.objects import Objects, create_git_folder, lines, object_variables

SCRATCH_BYTES = 200_000_000
LATEST = "latest"  # the pin of what a worktree's own index holds


@dataclass(frozen=True)
class Held:
    """Trees with all that is in them, and commits without their trees or parents."""

    trees: Collection[str] = ()
    commits: Collection[str] = ()

    def __add__(self, other: "Held") -> "Held":
        return Held([*self.trees, *other.trees], [*self.commits, *other.commits])


class Store:
    def __init__(self, checkout: str | Path, stores: Path) -> None:
        """`checkout` is the repository or any of its worktrees."""
        self.checkout, self.common = checkout, common_folder(checkout)
        name = self.common.parent.name if self.common.name == ".git" else self.common.name
        digest = hashlib.sha256(bytes(self.common)).hexdigest()[:12]
        self.path = stores / f"{name[:40]}-{digest}"
        self.saved, self._own = self.path / "saved.git", self.path / "snapshots.git"
        self._scratch, self.pins = self.path / "scratch", self.path / "pins"
        if not self._own.is_dir():
            object_format = git_line(checkout, "rev-parse", "--show-object-format")
            (self._scratch / "pack").mkdir(parents=True, exist_ok=True)
            create_git_folder(self.saved, object_format)
            create_git_folder(self._own, object_format)
        self.kept = self.objects_in(self._own)
        self.sources = [self.common / "objects", self.kept.path, self.saved / "objects"]
        self.everything = Objects(self._own, self._scratch, *self.sources)
        self.sources.append(self._scratch)

    @cached_property
    def variables(self) -> dict[str, str]:
        """For git in the user's repository: it reads all of this, and writes to the scratch."""
        return object_variables(self._scratch, *self.sources[:-1])

    def git(self, *command: str, **how: Any) -> str:
        """With the user's refs, and every object."""
        return run_git(self.checkout, *command, variables=self.variables, **how)

    def objects_in(self, git_folder: Path) -> Objects:
        return Objects(self._own, git_folder / "objects")

    def has(self, name: str) -> bool:
        return bool(name and self.everything.sizes([name]))

    def commits(self, *revisions: str) -> Held:
        """Those that `git rev-list` lists, with their trees."""
        listing = ("rev-list", "--no-commit-header", "--format=%H %T")
        found = self.git(*listing, *revisions, "--").split()
        return Held(found[1::2], found[::2])

    def copy(
        self, held: Held, to: Objects, known: Iterable[str] = (), largest: float = float("inf")
    ) -> None:
        """What is in the `known` trees is taken to be there already."""
        inside = self.everything.within(held.trees, known) if held.trees else []
        to.copy_from(self.sources, [*held.commits, *inside], largest)

    def hand_back(self, held: Held, known: Iterable[str] = ()) -> None:
        """Into the user's objects, for their index or branch to name."""
        self.copy(held, self.objects_in(self.common), known)

    def keep(self, owner: str, purpose: str, held: Held, known: Iterable[str] = ()) -> None:
        with self.locked():
            self.copy(held, self.kept, known)
            self.pin(owner, pin_name(purpose), held)

    def pin(self, owner: str, name: str, held: Held) -> None:
        """Only under the lock, and for objects that are in `kept`."""
        (self.pins / owner).mkdir(parents=True, exist_ok=True)
        draft = self.pins / owner / f".{name}"
        draft.write_text(lines([" ".join(held.trees), " ".join(held.commits)]))
        draft.replace(draft.with_name(name))

    @contextmanager
    def locked(self, *, alone: bool = False, name: str = "lock") -> Iterator[None]:
        """Whoever adds to `kept` shares the lock, and whoever deletes from it has it alone."""
        with (self.path / name).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield

    def trim_scratch(self) -> None:
        found = []
        for path in self._scratch.glob("??/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_mtime, status.st_blocks * 512, path))
        total = 0
        for _at, size, path in sorted(found, reverse=True):
            total += size
            if total > SCRATCH_BYTES:
                path.unlink(missing_ok=True)


def pin_name(purpose: str) -> str:
    return f"{purpose}-{time.time_ns()}"


def read_pin(pin: Path) -> Held:
    with suppress(FileNotFoundError):
        trees, _, commits = pin.read_text().partition("\n")
        return Held(trees.split(), commits.split())
    return Held()


def common_folder(checkout: str | Path) -> Path:
    """Without running git, since every turn waits for it."""
    own = git_folder(checkout) if Path(checkout, ".git").exists() else Path(checkout)
    with suppress(FileNotFoundError):
        own /= os.fsdecode((own / "commondir").read_bytes()).removesuffix("\n")
    return own.resolve()
