"""How far a worktree has come from where it began."""

import stat
from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.command import run_git

# Untracked files are read to count their lines, and a build folder may not be ignored yet.
MOST_UNTRACKED_BYTES = 20_000_000
MOST_UNTRACKED_FILES = 2000


@dataclass(frozen=True)
class Measure:
    branch: str
    added: int
    removed: int


def measure(worktree: str, repository: str) -> Measure:
    """Against the merge base with the main checkout: commits, edits and untracked files alike."""
    branch = run_git(worktree, "branch", "--show-current").strip()
    base = _base(worktree, repository)
    counts = run_git(
        worktree, "diff", "--numstat", "--find-renames", "--ignore-submodules", base, "--"
    )
    # A binary file has dashes for counts.
    rows = [row.split("\t", 2) for row in counts.split("\n") if row[:1].isdigit()]
    added, removed = (sum(int(row[column]) for row in rows) for column in (0, 1))
    return Measure(branch, added + _untracked_lines(worktree), removed)


def _base(worktree: str, repository: str) -> str:
    ours, theirs = _head(worktree), _head(repository)
    if not ours:
        return run_git(worktree, "hash-object", "-t", "tree", "--stdin").strip()  # the empty tree
    common = theirs and run_git(worktree, "merge-base", ours, theirs, ok_statuses=(0, 1)).strip()
    return common or ours


def _head(folder: str) -> str:
    return run_git(folder, "rev-parse", "--quiet", "--verify", "HEAD", ok_statuses=(0, 1)).strip()


def _untracked_lines(worktree: str) -> int:
    names = run_git(worktree, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    lines, budget = 0, MOST_UNTRACKED_BYTES
    for name in names[:MOST_UNTRACKED_FILES]:
        path = Path(worktree, name)
        try:
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > budget:
                continue
            content = path.read_bytes()
        except OSError:  # the agent is at work, and may have removed it
            continue
        budget -= len(content)
        if content and b"\0" not in content[:8000]:  # git's own test for text
            lines += content.count(b"\n") + (not content.endswith(b"\n"))
    return lines
