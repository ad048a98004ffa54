from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.command import git_line, run_git
from sessions_app.git.typed_paths import printable

REMOTES = "refs/remotes/"
NOBODY = "Orca <orca@localhost>"  # for commits and moves that are no user's


@dataclass(frozen=True)
class Refs:
    branches: frozenset[str]
    tags: frozenset[str]
    remotes: frozenset[str]
    remote_branches: dict[str, str]  # full ref to branch name

    def on_one_remote(self, name: str) -> str | None:
        """The ref that `topic` or `origin/topic` stands for, if it stands for just one."""
        found = [
            ref
            for ref, branch in self.remote_branches.items()
            if name in (branch, ref.removeprefix(REMOTES))
        ]
        return found[0] if len(found) == 1 else None


def read_refs(repository: str | Path) -> Refs:
    listing = ("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags", REMOTES)
    refs = run_git(repository, *listing).split("\n")
    remotes = run_git(repository, "remote").split("\n")[:-1]

    def under(prefix: str) -> frozenset[str]:
        return frozenset(ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix))

    return Refs(
        branches=under("refs/heads/"),
        tags=under("refs/tags/"),
        remotes=frozenset(remotes),
        remote_branches={
            f"{REMOTES}{remote}/{branch}": branch
            for remote in remotes
            for branch in under(f"{REMOTES}{remote}/") - {"HEAD"}
        },
    )


def find_commit(repository: str | Path, revision: str) -> str | None:
    output = run_git(
        repository,
        *("rev-parse", "--verify", "--quiet"),
        names=[f"{revision}^{{commit}}"],
        ok_statuses=(0, 1),
    ).strip()
    return output if output.isalnum() else None  # "^main" is verified too, as "^1a2b…"


def has_commits(repository: str | Path) -> bool:
    # Another worktree may be half made just now, with a HEAD that names nothing.
    return bool(run_git(repository, "rev-list", "--max-count=1", "--single-worktree", "--all"))


def current_branch(folder: str | Path) -> str:
    """Empty when HEAD is detached."""
    ref = git_line(folder, "symbolic-ref", "--quiet", "HEAD", ok_statuses=(0, 1))
    return ref.removeprefix("refs/heads/")


def merge_base(folder: str | Path, one: str, *others: str) -> str:
    """With several others, of the one and a merge of them all."""
    return git_line(folder, "merge-base", one, *others, ok_statuses=(0, 1))


def setting(folder: str | Path, key: str, *options: str) -> str:
    return git_line(folder, "config", "--get", *options, key, ok_statuses=(0, 1))


def branches_holding(repository: str, commit: str) -> list[str]:
    listing = ("for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads")
    return list(map(printable, run_git(repository, *listing).splitlines()))
