from orca_web.platform.english import _
from sessions_app.git.checkout import require_branch
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.names import unused_branch
from sessions_app.git.refs import read_refs


def free_name(worktree: str, branch: str, typed: str) -> str:
    """The typed words as a branch's name. One that a remote has is taken too."""
    refs, wanted = read_refs(worktree), unused_branch(typed, (), ())
    used = {*refs.branches, *refs.tags, *refs.remote_branches.values()} - {branch}
    if unused_branch(typed, used, refs.remotes) != wanted:
        raise GitError(
            "branch_exists",
            _("The name “%(wanted)s” is taken. Choose another.") % {"wanted": wanted},
        )
    return wanted


def rename_branch(worktree: str, old: str, new: str) -> None:
    require_branch(worktree, old)
    if new != old:
        run_git(worktree, "branch", "--move", names=[old, new], write=True)
