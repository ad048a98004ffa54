"""Merging one branch into another.

The merge is worked out in git's objects alone, and the branch is then only moved forward. So a
conflict touches no file, and there is never a half-done merge to abort.
"""

import time
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import branch_being_rebased, file_stamp, git_folder, require_branch
from sessions_app.git.command import git_fields, git_line, nul_ended, run_git
from sessions_app.git.errors import GitError, stopped
from sessions_app.git.placeholders import make_way
from sessions_app.git.process import Stop
from sessions_app.git.refs import current_branch, find_commit, merge_base, setting
from sessions_app.git.shipping import hooks
from sessions_app.git.shipping.recovering import remove_stale_locks
from sessions_app.git.shipping.squashes import squashed_up_to
from sessions_app.git.snapshots.restoring import delete_files
from sessions_app.git.trees import (
    ABSENT,
    SUBMODULE,
    Difference,
    Entry,
    index_info,
    read_raw,
    scratch_index,
    some_of,
)
from sessions_app.git.worktree_list import list_worktrees

TRIES = 5
INDEX_FREE_WITHIN = 3  # seconds; an editor's `git status` locks it for a moment
NOBODY = {
    f"GIT_{role}_{part}": "orca" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


class Conflict(GitError):
    def __init__(self, source: str, into: str, paths: list[str]) -> None:
        files = some_of(paths, 20) or "a renamed folder"
        words = _("“%(source)s” and “%(into)s” conflict in %(files)s. Both are as they were.") % {
            "source": source,
            "into": into,
            "files": files,
        }
        super().__init__("conflict", words)
        self.paths = paths


def merge(folder: str, source: str, into: str, stop: Stop | None = None) -> str:
    """Returns the commit that `into` is at afterwards."""
    theirs = tip_of(folder, source)
    for _try in range(TRIES):
        ours = tip_of(folder, into)
        merged = merged_commit(folder, (into, ours), (source, theirs), stop=stop)
        if stop and stop():
            raise stopped()
        try:
            move_forward(folder, into, ours, merged)
        except GitError:
            if tip_of(folder, into) == ours:
                raise
            if tip_of(folder, into) != merged:
                continue  # someone else has committed to it meanwhile
        return merged
    raise GitError(
        "branch_busy",
        _("“%(into)s” keeps getting new commits. Try again in a moment.") % {"into": into},
    )


def subjects_between(folder: str, old: str, new: str, most: int) -> list[str]:
    listing = ("rev-list", "--no-merges", "--no-commit-header", f"--max-count={most}", "--reverse")
    return run_git(folder, *listing, "--format=%h %s", f"{old}..{new}", "--").splitlines()


def subjects_since(folder: str, fork_point: str) -> list[str]:
    """Of the latest commits, oldest first."""
    squashed = squashed_up_to(folder, current_branch(folder), "HEAD", fork_point)
    merged = filter(None, (fork_point, squashed))
    listing = ("rev-list", "--no-merges", "--no-commit-header", "--max-count=100", "--reverse")
    return run_git(folder, *listing, "--format=%s", "HEAD", "--not", *merged, "--").splitlines()


def merged_commit(
    folder: str,
    target: tuple[str, str],
    origin: tuple[str, str],
    *,
    squash: bool = False,
    message: str = "",
    fast_forward: bool = True,
    stop: Stop | None = None,
) -> str:
    """Each side is a branch and its tip."""
    (into, ours), (source, theirs) = target, origin
    shared = merge_base(folder, ours, theirs)
    nothing = GitError(
        "nothing_to_merge",
        _("“%(into)s” already has everything from “%(source)s”.")
        % {"into": into, "source": source},
    )
    taken = squashed_up_to(folder, source, theirs, ours)
    if theirs in (shared, taken):
        raise nothing
    if shared == ours and fast_forward and not squash:
        return theirs
    given = squashed_up_to(folder, into, ours, theirs)
    sides = as_if_merged(folder, ours, taken), as_if_merged(folder, theirs, given)
    tree, conflicts = merged_tree(folder, *sides)
    if conflicts is not None:
        raise Conflict(source, into, conflicts)
    if squash and tree == git_line(folder, "rev-parse", f"{ours}^{{tree}}"):
        raise nothing
    hooks.require_hooks(folder)
    tree = _vetted_tree(folder, "pre-commit" if squash else "pre-merge-commit", ours, tree, stop)
    words = message.strip() or f"Merge branch '{source}' into {into}"
    words = hooks.vetted_message(folder, words, "message" if squash else "merge", stop)
    options = ["-p", ours] if squash else ["-p", ours, "-p", theirs]
    if setting(folder, "commit.gpgSign", "--type=bool") == "true":
        options.append("--gpg-sign")  # commit-tree does not look
    return git_line(folder, "commit-tree", *options, tree, stdin=words, write=True, stop=stop)


def as_if_merged(folder: str, tip: str, squashed: str) -> str:
    """A stand-in for `tip`, from which git finds the right merge base."""
    if not squashed:
        return tip
    parents = ("-p", tip, "-p", squashed)
    return git_line(folder, "commit-tree", *parents, f"{tip}^{{tree}}", variables=NOBODY)


def _vetted_tree(folder: str, hook: str, ours: str, tree: str, stop: Stop | None) -> str:
    """With whatever the hook has staged in the files that the merge brings."""
    if not hooks.has_hook(folder, hook):
        return tree
    brought = changed_paths(folder, ours, tree)
    with hooks.staged_apart(folder, ours, tree) as apart:
        hooks.run_hook(apart, hook, stop=stop)
        staged = git_line(apart, "write-tree")
        stray = [e.old for e in _differences(folder, tree, staged) if e.new.path not in brought]
        run_git(apart, "update-index", "-z", "--index-info", stdin=index_info(stray))
        return git_line(apart, "write-tree")


def _differences(folder: str | Path, old: str, new: str) -> list[Difference]:
    return read_raw(git_fields(folder, "diff-tree", "-r", "-z", "--raw", old, new))[0]


def tip_of(folder: str, branch: str) -> str:
    if tip := find_commit(folder, f"refs/heads/{branch}"):
        return tip
    raise GitError("branch_missing", _("There is no branch “%(branch)s”.") % {"branch": branch})


def merged_tree(folder: str, ours: str, theirs: str) -> tuple[str, list[str] | None]:
    """The tree, and the files that conflict, or None if the merge is clean."""
    merging = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    try:
        return git_fields(folder, *merging, write=True)[0], None
    except GitError:
        # Only the status tells of a conflict that is about no one file.
        tree, *conflicts = git_fields(folder, *merging, write=True, ok_statuses=(1,))
    return tree, conflicts


def changed_paths(folder: str, old: str, new: str) -> set[str]:
    return {each.new.path for each in _differences(folder, old, new)}


def move_forward(folder: str, branch: str, old: str, new: str) -> None:
    if root := _checkout_of(folder, branch):
        require_branch(root, branch)
        _move_checkout(root, old, new)
    else:
        run_git(folder, "update-ref", "-m", "merge", f"refs/heads/{branch}", new, old, write=True)


def recover_move(folder: str, branch: str, old: str, new: str) -> None:
    """Takes back whatever a move that was killed half-way has written in the branch's checkout."""
    if root := _checkout_of(folder, branch):
        remove_stale_locks(root, branch)
        if tip_of(folder, branch) == old:
            differences = _differences(root, old, new)
            _unstage(root, differences, {e.old.path: e.old for e in differences if e.old.exists})
            _take_back(root, differences)


def recover_merge(worktree: str, old: str, theirs: str) -> None:
    """Takes back a merge that was killed before git had recorded it. It began at a clean `old`."""
    own = git_folder(worktree)
    if (own / "MERGE_MSG").exists() or find_commit(worktree, "HEAD") != old:
        return
    # Under these names, its conflict markers are those that `git merge` wrote.
    tree, _conflicts = merged_tree(worktree, "HEAD", theirs)
    run_git(worktree, "reset", "--quiet", write=True)
    _take_back(Path(worktree), _differences(worktree, old, tree))


def _checkout_of(folder: str, branch: str) -> Path | None:
    for each in list_worktrees(folder):
        if not (each.bare or each.missing or each.temporary) and branch in (
            each.branch,
            branch_being_rebased(each.path),
        ):
            return each.path
    return None


def _move_checkout(root: Path, old: str, new: str) -> None:
    differences = _differences(root, old, new)
    make_way(root, new)
    _wait_for_index(root)
    entries = _index_entries(root)
    stamps = {each: file_stamp(root / each.new.path) for each in differences}
    # Git refuses if the branch has moved, or if this would overwrite anything.
    careful = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
    try:
        run_git(root, "merge", "--quiet", *careful, new, write=True)
    except GitError:
        with suppress(GitError, OSError):  # the user needs the first failure's reason
            _wait_for_index(root)
            uncommitted = {each.new.path for each in _differences(root, "HEAD", new)}
            left = [each for each in differences if each.new.path in uncommitted]
            _unstage(root, left, entries)
            _take_back(root, [e for e in left if file_stamp(root / e.new.path) != stamps[e]])
        raise


def _wait_for_index(root: Path) -> None:
    deadline = time.monotonic() + INDEX_FREE_WITHIN
    while (git_folder(root) / "index.lock").exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def _index_entries(root: Path, index: dict[str, str] | None = None) -> dict[str, Entry]:
    listing = git_fields(root, "ls-files", "-z", "--stage", variables=index)
    rows = (line.split("\t", 1) for line in listing)
    return {path: Entry(path, *about.split(" ")[:2]) for about, path in rows}


def _unstage(root: Path, differences: list[Difference], before: dict[str, Entry]) -> None:
    """Git writes the files and the index first, and may then be unable to move the branch."""
    now, earlier = _index_entries(root), []
    for each in differences:
        absent = Entry(each.new.path, ABSENT, "0" * len(each.new.blob))
        if now.get(absent.path, absent) == each.new != before.get(absent.path, absent):
            earlier.append(before.get(absent.path, absent))
    if earlier:
        run_git(root, "update-index", "-z", "--index-info", stdin=index_info(earlier), write=True)


def _take_back(root: Path, written: list[Difference]) -> None:
    """Git stops half-way if a filter fails. What is not as git wrote it is someone's edit."""
    files = [each for each in written if SUBMODULE not in (each.old.mode, each.new.mode)]
    if not files:
        return
    with scratch_index() as index:
        present = nul_ended(e.new.path for e in files if (root / e.new.path).is_file())
        adding = ("update-index", "-z", "--add", "--stdin")
        run_git(root, *adding, stdin=present, variables=index, write=True)
        found = _index_entries(root, index)
    gits = [each for each in files if found.get(each.new.path, each.new).blob == each.new.blob]
    delete_files(root, (each.new.path for each in gits))
    earlier = nul_ended(each.old.path for each in gits if each.old.exists)
    run_git(root, "checkout-index", "-z", "--index", "--stdin", stdin=earlier, write=True)
