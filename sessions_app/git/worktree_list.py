"""The worktrees that git has on record."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.command import run_git

# A path may hold a line break. The -z option would be simpler, but needs git 2.36.
RECORD = re.compile(r"^worktree (.*?)\n((?:bare|HEAD [0-9a-f]+)\n.*?)^\n", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class ListedWorktree:
    path: Path
    branch: str
    bare: bool
    lock_reason: str

    @property
    def missing(self) -> bool:
        return not os.path.lexists(self.path / ".git")


def list_worktrees(folder: str | Path) -> list[ListedWorktree]:
    """The main one comes first."""
    worktrees = []
    for path, lines in RECORD.findall(run_git(folder, "worktree", "list", "--porcelain")):
        fields = dict(line.partition(" ")[::2] for line in lines.split("\n"))
        worktrees.append(
            ListedWorktree(
                path=Path(os.path.realpath(path)),
                branch=fields.get("branch", "").removeprefix("refs/heads/"),
                bare="bare" in fields,
                lock_reason=fields.get("locked", ""),
            )
        )
    return worktrees
