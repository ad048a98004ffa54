"""Pushing a branch, and opening a pull request for it."""

import re

from sessions_app.git.checkout import require_branch
from sessions_app.git.command import GitError, run_gh, run_git
from sessions_app.git.refs import setting

BEHIND = re.compile(r"! \[rejected\] .*\((fetch first|non-fast-forward)\)")


def push_remote(worktree: str, branch: str) -> str:
    """Where git itself would push, or else the obvious choice. Empty if there is none."""
    remotes = run_git(worktree, "remote").split("\n")[:-1]
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    choices = [*(setting(worktree, key) for key in keys), "origin"]
    obvious = remotes[0] if len(remotes) == 1 else ""
    return next((name for name in choices if name in remotes), obvious)


def push(worktree: str, branch: str) -> str:
    """Never by force, and never to a branch of another name. Returns the remote."""
    require_branch(worktree, branch)
    remote = push_remote(worktree, branch)
    if not remote:
        raise GitError(
            "no_remote",
            "There is no remote to push to. Add one with `git remote add origin URL`, or choose "
            "among several with `git config remote.pushDefault NAME`.",
        )
    tracking = () if setting(worktree, f"branch.{branch}.merge") else ("--set-upstream",)
    ref = f"refs/heads/{branch}"
    try:
        run_git(worktree, "push", *tracking, names=[remote, f"{ref}:{ref}"], write=True)
    except GitError as error:
        if not (reason := BEHIND.search(error.message)):
            raise
        raise GitError(
            "push_rejected",
            f"{remote} has commits on {branch} that this worktree lacks, so nothing was pushed. "
            "Pull them in first, or ask the agent to. Orca never pushes by force. "
            f"Git said: {' '.join(reason[0].split())}",
        ) from None
    return remote


def open_pull_request(worktree: str, branch: str, base: str, title: str, body: str) -> str:
    """Returns its address."""
    run_gh(worktree, "--version")  # so that nothing is pushed if it is missing
    remote = push(worktree, branch)
    # With no --head, gh finds the pushed branch itself, on a fork too.
    options = (f"--base={base}", f"--title={title}", "--body-file=-")
    try:
        printed = run_gh(worktree, "pr", "create", *options, stdin=body)
    except GitError as error:
        raise GitError(error.code, f"The branch was pushed to {remote}, but {error}") from None
    return printed.strip().rpartition("\n")[2]
