"""Merging one branch into another.

The merge is worked out in git's objects alone, and the branch is then only moved forward. So a
conflict touches no file, and there is never a half-done merge to abort.
"""

from sessions_app.git.checkout import branch_being_rebased, require_branch
from sessions_app.git.command import GitError, git_fields, git_line, run_git
from sessions_app.git.refs import find_commit, merge_base, setting
from sessions_app.git.trees import some_of
from sessions_app.git.worktree_list import list_worktrees


def merge(folder: str, source: str, into: str, *, squash: bool = False, message: str = "") -> str:
    """Returns the commit that `into` is at afterwards."""
    theirs, ours = _tip(folder, source), _tip(folder, into)
    shared = merge_base(folder, ours, theirs)
    nothing = GitError("nothing_to_merge", f"“{into}” already has everything from “{source}”.")
    if shared == theirs:
        raise nothing
    merged = theirs
    if squash or shared != ours:
        tree = _merged_tree(folder, ours, theirs, source, into)
        if squash and tree == git_line(folder, "rev-parse", f"{ours}^{{tree}}"):
            raise nothing
        options = ["-p", ours] if squash else ["-p", ours, "-p", theirs]
        if setting(folder, "commit.gpgSign", "--type=bool") == "true":
            options.append("--gpg-sign")  # commit-tree does not look
        words = message.strip() or f"Merge branch '{source}' into {into}"
        merged = git_line(folder, "commit-tree", *options, tree, stdin=f"{words}\n", write=True)
    _move_forward(folder, into, ours, merged)
    return merged


def subjects_since(folder: str, fork_point: str) -> list[str]:
    """Of the latest commits, oldest first."""
    listing = ("rev-list", "--no-merges", "--no-commit-header", "--max-count=100", "--reverse")
    return run_git(folder, *listing, "--format=%s", f"{fork_point}..HEAD", "--").splitlines()


def _tip(folder: str, branch: str) -> str:
    if tip := find_commit(folder, f"refs/heads/{branch}"):
        return tip
    raise GitError("branch_missing", f"There is no branch “{branch}”.")


def _merged_tree(folder: str, ours: str, theirs: str, source: str, into: str) -> str:
    merging = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    try:
        return git_fields(folder, *merging, write=True)[0]
    except GitError:
        # Only the status tells of a conflict that is about no one file.
        _tree, *conflicts = git_fields(folder, *merging, write=True, ok_statuses=(1,))
    raise GitError(
        "conflict",
        f"“{source}” and “{into}” conflict in {some_of(conflicts, 20) or 'a renamed folder'}. "
        "Both are as they were.",
    )


def _move_forward(folder: str, branch: str, old: str, new: str) -> None:
    for checkout in list_worktrees(folder):
        if checkout.bare or checkout.missing:
            continue
        if branch in (checkout.branch, branch_being_rebased(checkout.path)):
            require_branch(checkout.path, branch)
            # Git refuses if the branch has moved, or if this would overwrite anything.
            careful = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
            run_git(checkout.path, "merge", "--quiet", *careful, new, write=True)
            return
    run_git(folder, "update-ref", "-m", "merge", f"refs/heads/{branch}", new, old, write=True)
