"""How a worktree's branch stands to the branch of its pull request."""

import re

from orca_web.platform.english import _
from review_app.github.api import Project
from sessions_app.git.changes import uncommitted
from sessions_app.git.checkout import require_branch
from sessions_app.git.command import git_line, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.refs import REMOTES, find_commit
from sessions_app.git.shipping.publishing import push_remote
from sessions_app.git.shipping.squashes import contains
from sessions_app.git.worktree_list import list_worktrees


def leads_to(folder: str, remote: str, project: str) -> bool:
    """The host is not compared, since ssh may know it by another name."""
    if not (remote and project):
        return False
    named, url = (
        Project.named(project),
        git_line(folder, "remote", "get-url", "--push", names=[remote]),
    )
    ending = rf"[:/]{re.escape(named.owner)}/{re.escape(named.name)}(\.git)?/?$"
    return bool(re.search(ending, url, re.I))


def remote_for(folder: str, project: str, branch: str = "") -> str:
    """The remote that stands for the project, if there is one."""
    remotes = [push_remote(folder, branch), *run_git(folder, "remote").split("\n")[:-1]]
    return next((remote for remote in remotes if leads_to(folder, remote, project)), "")


def pushed_tip(folder: str, remote: str, branch: str) -> str:
    return find_commit(folder, f"{REMOTES}{remote}/{branch}") or ""


def catch_up(folder: str, branch: str, tip: str) -> None:
    """Takes in what others have pushed, if that needs no merge and touches nobody's edits."""
    head = find_commit(folder, "HEAD") or ""
    if tip != head and contains(folder, tip, head) and not uncommitted(folder):
        require_branch(folder, branch)
        run_git(
            folder,
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            names=[tip],
            write=True,
        )


def has_only(folder: str, tip: str) -> bool:
    """Whether the worktree holds no commit or edit that `tip` lacks."""
    try:
        return (
            bool(tip)
            and contains(folder, tip, find_commit(folder, "HEAD") or "")
            and not uncommitted(folder)
        )
    except (GitError, OSError):
        return False


def follows(folder: str, later: str, earlier: str) -> bool:
    return bool(later and earlier) and contains(folder, later, earlier)


def fetch_pull(folder: str, project: str, number: int, stop: Stop) -> None:
    """Only its commits. GitHub keeps them under this name, even if they are a fork's."""
    remote = remote_for(folder, project) or push_remote(folder, "")
    fetching = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    run_git(folder, *fetching, names=[remote, f"refs/pull/{number:d}/head"], write=True, stop=stop)


def bring_to(folder: str, branch: str, commit: str) -> None:
    """Makes a branch that is in no worktree, or moves it forward. It loses none of its commits."""
    if busy := next((each for each in list_worktrees(folder) if each.branch == branch), None):
        raise GitError(
            "branch_busy",
            _("“%(branch)s” is already checked out in %(path)s. Work there.")
            % {"branch": branch, "path": busy.path},
        )
    tip = find_commit(folder, f"refs/heads/{branch}")
    if not tip or follows(folder, commit, tip):
        run_git(folder, "branch", "--force", "--no-track", names=[branch, commit], write=True)
    elif not follows(folder, tip, commit):
        raise GitError(
            "branch_exists",
            _(
                "Your branch “%(branch)s” and the pull request each have commits that the other "
                "lacks. Rename or delete yours first."
            )
            % {"branch": branch},
        )
