"""A worktree that takes in sandboxed work becomes sandboxed itself."""

from sessions_app.git.worktrees.creating import WorktreePlan
from sessions_app.models import Repository, Worktree
from sessions_app.queries import host_calls


def has_sandboxed_code(repository: Repository, *branches: str) -> bool:
    """The main checkout always counts, since hooks and included files are taken from it."""
    theirs = repository.worktrees.filter(sandboxed=True).values_list("path", "branch")
    named = set(filter(None, branches))
    return any(path == repository.path or branch in named for path, branch in theirs)


def starts_sandboxed(repository: Repository, plan: WorktreePlan, base: str) -> bool:
    """`base` is as it was typed, so it may also be a remote's branch or a commit."""
    if has_sandboxed_code(repository, plan.branch, plan.base, base, base.partition("/")[2]):
        return True
    theirs = set(repository.worktrees.filter(sandboxed=True).values_list("branch", flat=True))
    if not theirs or base in ("", plan.base):
        return False
    holders = host_calls.branches_holding.ask(repository.host, repository.path, plan.start)
    return bool(holders) and theirs.issuperset(holders)


def inherit_sandbox(worktree: Worktree, merged: str) -> None:
    if not worktree.sandboxed and has_sandboxed_code(worktree.repository, merged):
        worktree.sandboxed = True
        worktree.save(update_fields=["sandboxed"])
