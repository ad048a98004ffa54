"""Merging one branch into another.

The merge is worked out in git's objects alone, and the branch is then only moved forward. So a
conflict touches no file, and there is never a half-done merge to abort.
"""

from contextlib import suppress
from pathlib import Path

from sessions_app.git.checkout import branch_being_rebased, file_stamp, require_branch
from sessions_app.git.command import GitError, git_fields, git_line, nul_ended, run_git
from sessions_app.git.refs import find_commit, merge_base, setting
from sessions_app.git.restoring import delete_files
from sessions_app.git.trees import SUBMODULE, Difference, read_raw, scratch_index, some_of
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
            _move_checkout(checkout.path, old, new)
            return
    run_git(folder, "update-ref", "-m", "merge", f"refs/heads/{branch}", new, old, write=True)


def _move_checkout(root: Path, old: str, new: str) -> None:
    differences, _ = read_raw(git_fields(root, "diff-tree", "-r", "-z", "--raw", old, new))
    files = [each for each in differences if SUBMODULE not in (each.old.mode, each.new.mode)]
    stamps = {each: file_stamp(root / each.new.path) for each in files}
    # Git refuses if the branch has moved, or if this would overwrite anything.
    careful = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
    try:
        run_git(root, "merge", "--quiet", *careful, new, write=True)
    except GitError:
        written = [each for each in files if file_stamp(root / each.new.path) != stamps[each]]
        with suppress(GitError, OSError):  # the user needs the first failure's reason
            if written and find_commit(root, "HEAD") == old:
                _take_back(root, written)
        raise


def _take_back(root: Path, written: list[Difference]) -> None:
    """Git stops half-way if a filter fails. What is not as git wrote it is someone's edit."""
    with scratch_index() as index:
        present = nul_ended(e.new.path for e in written if (root / e.new.path).is_file())
        adding = ("update-index", "-z", "--add", "--stdin")
        run_git(root, *adding, stdin=present, variables=index, write=True)
        listing = git_fields(root, "ls-files", "-z", "--stage", variables=index)
    blobs = {line.partition("\t")[2]: line.split(" ")[1] for line in listing}
    gits = [each for each in written if blobs.get(each.new.path, each.new.blob) == each.new.blob]
    delete_files(root, (each.new.path for each in gits))
    earlier = nul_ended(each.old.path for each in gits if each.old.exists)
    run_git(root, "checkout-index", "-z", "--index", "--stdin", stdin=earlier, write=True)
