"""Where a checkout's real git folder is, and what a sandbox shows in its place."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import git_folder
from sessions_app.rules.sandbox import Mount

LENT = Path("/run/orca-git")  # inside, where no sandbox can have left a link
MOST_ALTERNATES = 20


@dataclass(frozen=True)
class Layout:
    worktree: Path
    common: Path
    own: Path  # the same as `common`, but for a linked worktree

    @classmethod
    def of(cls, worktree: Path) -> "Layout | None":
        """None for a plain folder. Raises OSError if its git folder could not be protected."""
        entry = worktree / ".git"
        if entry.is_symlink():
            raise OSError(
                _("%(entry)s is a link, which a sandbox cannot protect.") % {"entry": entry}
            )
        if not (entry.is_file() or (entry / "HEAD").is_file()):
            return None
        common = own = git_folder(worktree).resolve()
        with suppress(FileNotFoundError):
            common = (own / os.fsdecode((own / "commondir").read_bytes()).strip("\n")).resolve()
        if not ((own / "HEAD").is_file() and own.is_relative_to(common)):
            raise OSError(
                _("The git folder of %(worktree)s is gone. Run `git worktree repair` there.")
                % {"worktree": worktree}
            )
        if common.parent != worktree and common.is_relative_to(worktree):
            raise OSError(
                _("A sandbox cannot protect %(common)s, which is deep in the worktree.")
                % {"common": common}
            )
        return cls(worktree, common, own)

    @property
    def is_linked(self) -> bool:
        return self.own != self.common

    def own_name(self, name: str) -> str:
        """Of one of the worktree's own files, within the common folder."""
        return str((self.own / name).relative_to(self.common))

    def mounts(self, private: Path) -> list[Mount]:
        entry, objects = self.worktree / ".git", self.common / "objects"
        mounts = [Mount(private, self.common, writable=True), Mount(objects, LENT / "objects")]
        if entry.is_file():
            mounts.append(Mount(entry, entry))
        # Git LFS looks beside each alternate.
        if (large := self.common / "lfs/objects").is_dir():
            mounts.append(Mount(large, LENT / "lfs/objects"))
        return mounts + self.alternates(objects, LENT / "objects")

    def alternates(self, objects: Path, place: Path) -> list[Mount]:
        """Each where git will look for it, given that `objects` shows at `place`."""
        found, waiting = list[Mount](), [Mount(objects, place)]
        while waiting and len(found) < MOST_ALTERNATES:
            borrower = waiting.pop()
            with suppress(FileNotFoundError):
                listed = os.fsdecode((borrower.source / "info/alternates").read_bytes())
                for line in filter(None, listed.split("\n")):
                    source = (borrower.source / line).resolve()
                    lender = Mount(source, Path(os.path.normpath(borrower.place / line)))
                    if source.is_dir() and not self.is_writable(source, lender.place):
                        found.append(lender)
                        waiting.append(lender)
        return found

    def is_writable(self, *paths: Path) -> bool:
        """Whether a sandbox has a say in what any of them leads to."""
        return any(
            each.is_relative_to(self.worktree) and not each.is_relative_to(self.common)
            for each in paths
        )


def plain_folder_mounts(folder: Path, empty: Path) -> list[Mount]:
    """Or the sandbox could leave a repository there, with hooks and settings of its own."""
    empty.mkdir(exist_ok=True)
    (folder / ".git").mkdir(exist_ok=True)
    return [Mount(empty, folder / ".git")]
