"""The worktrees that git has on record."""

import os
from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.command import job_setting, run_git

TEMPORARY = "Orca is checking a merge here"  # such a worktree is locked, and this is why


@dataclass(frozen=True)
class ListedWorktree:
    path: Path
    branch: str
    head: str
    bare: bool
    locked: bool
    lock_reason: str

    @property
    def missing(self) -> bool:
        return not os.path.lexists(self.path / ".git")

    @property
    def temporary(self) -> bool:
        return self.lock_reason.startswith(TEMPORARY)


def temporary_lock() -> str:
    """The reason, for one that this job makes."""
    return f"{TEMPORARY} ({job_setting()})"


def list_worktrees(folder: str | Path) -> list[ListedWorktree]:
    """The main one comes first."""
    worktrees = []
    for record in run_git(folder, "worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        fields = dict(line.partition(" ")[::2] for line in record.split("\0"))
        worktrees.append(
            ListedWorktree(
                path=Path(os.path.realpath(fields["worktree"])),
                branch=fields.get("branch", "").removeprefix("refs/heads/"),
                head=fields.get("HEAD", ""),
                bare="bare" in fields,
                locked="locked" in fields,
                lock_reason=fields.get("locked", ""),
            )
        )
    return worktrees


def find_listed(repository: str, path: Path) -> ListedWorktree | None:
    return next((found for found in list_worktrees(repository) if found.path == path), None)


def record_of(common_git_folder: Path, worktree: Path) -> Path | None:
    """The folder in which git keeps a linked worktree's HEAD and index, even if it is missing."""
    for link in common_git_folder.glob("worktrees/*/gitdir"):
        target = link.parent / os.fsdecode(link.read_bytes()).removesuffix("\n")
        if target.parent.resolve() == worktree:
            return link.parent
    return None
