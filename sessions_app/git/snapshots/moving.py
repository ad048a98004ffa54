"""Taking a worktree from one moment to another: its files, its index and its branch.

Both moments are kept before anything is touched. Each part is put right whatever state it is in,
so a move that was cut short is finished by making it again, and one that fails is made backwards.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from orca_web.platform.english import _
from sessions_app.git.checkout import filters_of, not_checked_out, operation_under_way
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import current_branch, find_commit
from sessions_app.git.snapshots import restoring
from sessions_app.git.snapshots.moments import Moment, read_moment, write_moment
from sessions_app.git.snapshots.store import Held
from sessions_app.git.snapshots.taking import Snapshots, no_snapshot
from sessions_app.git.snapshots.three_way import differences
from sessions_app.git.trees import index_info, some_of


def require_settled(worktree: str) -> None:
    if operation := operation_under_way(worktree):
        raise GitError(
            "operation_under_way",
            _("A %(operation)s is under way in %(worktree)s. Finish or abort it first.")
            % {"operation": operation, "worktree": worktree},
        )
    if unmerged := git_fields(worktree, "ls-files", "-z", "--unmerged"):
        names = some_of({entry.partition("\t")[2] for entry in unmerged})
        raise GitError(
            "unmerged",
            _("Git has a conflict in %(names)s. Resolve or discard it first.") % {"names": names},
        )


def keep_both(snapshots: Snapshots, now: str, target: Moment) -> tuple[str, str]:
    """Returns their ids. Each is kept with the commits that only it has."""
    store, names = snapshots.store, []
    if not (origin := read_moment(store, now)):
        raise no_snapshot()
    target = replace(target, branch=origin.branch)
    for moment, other in ((origin, target), (target, origin)):
        names.append(write_moment(store.everything, moment))
        held = moment.held(names[-1]) + _commits_only_in(snapshots, moment, other)
        store.keep(snapshots.owner, "safety", held, known=origin.held("").trees)
    return names[0], names[1]


def move(snapshots: Snapshots, origin: str, target: str, spare: Collection[str] = ()) -> None:
    """`spare` names files and folders that are not to be deleted, though the target lacks them."""
    one, other = (read_moment(snapshots.store, name) for name in (origin, target))
    if not (one and other):
        raise no_snapshot()
    if current_branch(snapshots.worktree) != one.branch:
        raise GitError("branch_changed", _("The worktree has gone to another branch meanwhile."))
    try:
        _move_head(snapshots, one, other)
        _move_index(snapshots, one, other)
        restoring.restore(snapshots, other.files, id, spare=spare, began_from=one.files)
    except (GitError, OSError):
        for part in (_move_head, _move_index):
            with suppress(GitError, OSError):  # the user needs the first failure's reason
                part(snapshots, other, one)
        raise
    _refresh(snapshots, one, other)


def _commits_only_in(snapshots: Snapshots, moment: Moment, other: Moment) -> Held:
    if not moment.head or moment.head == other.head:
        return Held()
    return snapshots.store.commits(moment.head, "--not", *filter(None, [other.head]))


def _move_head(snapshots: Snapshots, origin: Moment, target: Moment) -> None:
    worktree = snapshots.worktree
    if origin.head == target.head or (find_commit(worktree, "HEAD") or "") == target.head:
        return
    snapshots.store.hand_back(_commits_only_in(snapshots, target, origin), [origin.committed])
    # Git refuses if the branch has moved meanwhile.
    change = ("HEAD", target.head, origin.head) if target.head else ("-d", "HEAD", origin.head)
    run_git(worktree, "update-ref", "-m", "Orca: rewind", *change)


def _move_index(snapshots: Snapshots, origin: Moment, target: Moment) -> None:
    worktree, store = snapshots.worktree, snapshots.store
    entries = [each.new for each in differences(store, origin.index, target.index)]
    # `git add --intent-to-add` makes an entry that no tree shows.
    gone = {d.new.path: d.new for d in differences(store, origin.files, target.files)}
    if gone := {path: entry for path, entry in gone.items() if not entry.exists}:
        listing = ("diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", target.index)
        intended = git_fields(worktree, *listing, "--", variables=store.variables)
        entries += [gone[path] for path in intended if path in gone]
    if not entries:
        return
    store.objects_in(store.common).copy_from(store.sources, {each.blob for each in entries})
    skipped = not_checked_out(worktree) & {each.path for each in entries if each.exists}
    given = index_info(sorted(entries, key=lambda entry: entry.exists))
    run_git(worktree, "update-index", "-z", "--index-info", stdin=given)
    if skipped:
        marking = ("update-index", "-z", "--skip-worktree", "--stdin")
        run_git(worktree, *marking, stdin=nul_ended(skipped))


def _refresh(snapshots: Snapshots, origin: Moment, target: Moment) -> None:
    """Only its filter can tell that a file which was written is as the index has it."""
    worktree, store = snapshots.worktree, snapshots.store
    changed = differences(store, origin.files, target.files)
    changed += differences(store, origin.index, target.index)
    if filters_of(worktree, {each.new.path for each in changed}):
        with suppress(GitError):
            run_git(worktree, "update-index", "-q", "--refresh", write=True)
