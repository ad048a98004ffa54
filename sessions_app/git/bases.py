"""The branches that work starts from, and how each stands against its upstream."""

from dataclasses import dataclass

from sessions_app.git.command import run_git
from sessions_app.git.refs import REMOTES, current_branch, find_commit
from sessions_app.git.shipping.fetching import upstream_of
from sessions_app.git.typed_paths import printable

MOST_BASES = 12


@dataclass(frozen=True)
class Base:
    name: str
    upstream: str = ""  # such as origin/main
    ahead: int = 0
    behind: int = 0


def list_bases(repository: str, passed_over: set[str]) -> list[Base]:
    """The repository's current branch, and then the others with the latest commits."""
    listing = ("for-each-ref", "--sort=-committerdate", "--format=%(refname:strip=2)", "refs/heads")
    names, current = run_git(repository, *listing).split("\n")[:-1], current_branch(repository)
    names = [n for n in names if n == printable(n) and (n == current or n not in passed_over)]
    names.sort(key=lambda name: name != current)
    has_remote = run_git(repository, "remote")
    return [_compared(repository, n) if has_remote else Base(n) for n in names[:MOST_BASES]]


def newer_of(folder: str, branch: str) -> str:
    """The commit of the branch's upstream if the branch only lags behind it, or else its own."""
    own = find_commit(folder, f"refs/heads/{branch}") or ""
    theirs = (upstream := upstream_of(folder, branch)) and find_commit(folder, upstream)
    return theirs if theirs and theirs != own and not _counts(folder, own, theirs)[0] else own


def _compared(repository: str, branch: str) -> Base:
    if not (upstream := upstream_of(repository, branch)):
        return Base(branch)
    counts = _counts(repository, f"refs/heads/{branch}", upstream)
    return Base(branch, printable(upstream.removeprefix(REMOTES)), *counts)


def _counts(folder: str, one: str, other: str) -> tuple[int, int]:
    counting = ("rev-list", "--count", "--left-right", f"{one}...{other}", "--")
    ahead, behind = map(int, run_git(folder, *counting).split())
    return ahead, behind
