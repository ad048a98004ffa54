"""Pushing a branch, and opening a pull request for it."""

from orca_web.platform.english import _
from sessions_app.git.checkout import require_branch
from sessions_app.git.command import run_gh, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.refs import setting
from sessions_app.git.shipping.hooks import require_hooks


def push_remote(worktree: str, branch: str) -> str:
    """Where git itself would push, or else the obvious choice. Empty if there is none."""
    remotes = run_git(worktree, "remote").split("\n")[:-1]
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    choices = [*(setting(worktree, key) for key in keys), "origin"]
    obvious = remotes[0] if len(remotes) == 1 else ""
    return next((name for name in choices if name in remotes), obvious)


def push(worktree: str, branch: str, stop: Stop | None = None, remote: str = "") -> str:
    """Never by force, and never to a branch of another name. Returns the remote."""
    require_branch(worktree, branch)
    remote = remote or push_remote(worktree, branch)
    if not remote:
        raise GitError(
            "no_remote",
            _(
                "There is no remote to push to. Add one with `git remote add origin URL`, or "
                "choose among several with `git config remote.pushDefault NAME`."
            ),
        )
    tracking = () if setting(worktree, f"branch.{branch}.merge") else ("--set-upstream",)
    push_commit(worktree, remote, f"refs/heads/{branch}", branch, *tracking, stop=stop)
    return remote


def push_commit(
    folder: str, remote: str, commit: str, branch: str, *options: str, stop: Stop | None = None
) -> None:
    require_hooks(folder)
    refspec, pushing = f"{commit}:refs/heads/{branch}", ("push", "--porcelain", *options)
    try:
        run_git(folder, *pushing, names=[remote, refspec], write=True, stop=stop)
    except GitError as error:
        if error.code == "cancelled":
            words = _(
                "The push was stopped. If it was nearly done, %(remote)s may have it already."
            ) % {"remote": remote}
            raise GitError(error.code, words) from None
        # The porcelain format has a line for each ref: a flag, the refs and a summary.
        refusal = error.printed.partition(f"!\t{refspec}\t")[2].partition("\n")[0]
        if not refusal.startswith("[rejected]"):
            raise GitError(error.code, f"{error}\n{refusal}".strip()) from None
        raise GitError(
            "push_rejected",
            _(
                "%(remote)s has commits on %(branch)s that this worktree lacks, so nothing was "
                "pushed. Pull them in first. Orca never pushes by force. Git said: %(reason)s"
            )
            % {"remote": remote, "branch": branch, "reason": refusal},
        ) from None


def open_pull_request(
    worktree: str,
    branch: str,
    base: str,
    title: str,
    body: str,
    stop: Stop | None = None,
    *,
    draft: bool = False,
) -> str:
    """Returns its address."""
    run_gh(worktree, "--version")  # so that nothing is pushed if it is missing
    remote = push(worktree, branch, stop)
    # With no --head, gh finds the pushed branch itself, on a fork too.
    options = (f"--base={base}", f"--title={title}", "--body-file=-", *["--draft"] * draft)
    try:
        printed = run_gh(worktree, "pr", "create", *options, stdin=body, stop=stop)
    except GitError as error:
        cause = _("“gh” was stopped. It may have opened the pull request.")
        cause = cause if error.code == "cancelled" else error.message
        raise GitError(
            error.code,
            _("The branch was pushed to %(remote)s, but %(cause)s")
            % {"remote": remote, "cause": cause},
        ) from None
    return printed.strip().rpartition("\n")[2]
