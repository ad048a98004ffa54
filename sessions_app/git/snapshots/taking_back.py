"""Working out what a worktree would be like without some steps, such as a chat's last turns.

A step is known by the moments before and after it. What changed within one is taken back, apart
from what other people's commits brought. What changed between two steps, or since the last, is
someone else's and stays. Nothing of the user's is changed here; `moving` does that.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

from orca_web.platform.english import _
from sessions_app.git.checkout import filters_of, not_checked_out
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping.squashes import squashed_up_to
from sessions_app.git.snapshots.moments import MOST_COMMITS, Moment, read_moment
from sessions_app.git.snapshots.moving import require_settled
from sessions_app.git.snapshots.replaying import Arrival, Replay, commits_between
from sessions_app.git.snapshots.restoring import in_the_way, is_within
from sessions_app.git.snapshots.taking import Snapshot, Snapshots, no_snapshot
from sessions_app.git.snapshots.three_way import (
    Reversal,
    differences,
    entries_of,
    merge_entries,
    read_blob,
    tree_with,
)
from sessions_app.git.trees import ABSENT, Difference, Entry, shown_name, some_of
from sessions_app.git.worktree_list import list_worktrees

MOST_TOLD = 50


@dataclass(frozen=True)
class Step:
    """A moment that could not be taken is empty, and counts as that of the neighbouring step."""

    before: str
    after: str
    is_turn: bool = True  # else it is Orca's own doing: a rewind, a discard or an undo
    beside: Sequence[Sequence[str]] = ()  # other chats' turns that ran at the same time


@dataclass(frozen=True)
class Wish:
    steps: Sequence[Step]
    base: str = ""  # the branch that the worktree is merged into
    users_commits: Collection[str] = ()  # made through Orca, perhaps while a turn ran
    only: Collection[str] | None = None  # names, as shown
    fork_branch: str = ""  # has the chat's commits only until it is moved

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Wish":
        return replace(cls(**fields), steps=[Step(**step) for step in fields["steps"]])


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    target: Moment
    files: list[str] = field(default_factory=list)  # that change on disk or in the index
    conflicts: list[str] = field(default_factory=list)  # those that lose someone else's change
    dropped: list[str] = field(default_factory=list)  # subjects of commits, as are the next two
    restored: list[str] = field(default_factory=list)
    published: list[str] = field(default_factory=list)  # the chat's own, which stay
    remade: int = 0  # other people's commits that get a new id

    def summary(self) -> dict[str, Any]:
        """What the user is told beforehand."""
        lists = ("files", "conflicts", "dropped", "restored", "published")
        told = {name: getattr(self, name) for name in lists}
        shortened = {
            name: {"count": len(all_), "some": all_[:MOST_TOLD]} for name, all_ in told.items()
        }
        return shortened | {"remade": self.remade}

    def require_no_conflict(self) -> None:
        if self.conflicts:
            raise GitError(
                "changed_since",
                _(
                    "Someone else has also changed %(names)s, and the two changes cannot be told "
                    "apart. Nothing was changed."
                )
                % {"names": some_of(self.conflicts)},
            )


@dataclass(frozen=True)
class _Span:
    step: Step
    before: Moment
    after: Moment
    until: Moment  # when the next one begins, or now


def plan(snapshots: Snapshots, wish: Wish) -> Plan:
    if wish.only is None:
        require_settled(snapshots.worktree)
    planner = _Planner(snapshots, wish, snapshots.take())
    if unheld := planner.in_the_way():
        planner = _Planner(snapshots, wish, snapshots.take(also=unheld))
    return planner.plan()


def start_of_fork(source: Snapshots, wish: Wish | None) -> Moment:
    """As a rewind would leave it. Where that would not be clean, just as it was back then."""
    now = read_moment(source.store, source.take("turn").moment)
    assert now
    if wish is None:
        return now
    then = read_moment(source.store, wish.steps[0].before)
    if then is None:
        raise no_snapshot()
    if then.has_only_files:
        return plan(source, wish).target
    with suppress(GitError):
        found = plan(source, wish)
        if not (found.conflicts or found.published):
            return found.target
    return then


class _Planner:
    def __init__(self, snapshots: Snapshots, wish: Wish, snapshot: Snapshot) -> None:
        self._snapshots, self._store, self._wish = snapshots, snapshots.store, wish
        self._snapshot, self._only = snapshot, None if wish.only is None else set(wish.only)
        now = read_moment(self._store, snapshot.moment)
        assert now
        self._now, self._is_undo = now, not wish.steps[0].is_turn
        self._spans = self._read_spans()
        self._known_staged: dict[tuple[str, str], dict[str, Difference]] = {}
        self._differences = cache(partial(differences, self._store))

    def in_the_way(self) -> set[str]:
        """Ignored and large files that may be overwritten, and so have to be looked at too."""
        changes = (d for s in self._spans for d in self._changes(s.before.files, s.after.files))
        present = entries_of(self._store, self._now.files).keys()
        returning = {each.old.path for each in changes if each.old.exists} - present
        root = Path(self._snapshots.worktree)
        found = in_the_way(root, returning) - present
        return {name for name in found if (root / name).is_symlink() or (root / name).exists()}

    def plan(self) -> Plan:
        store, now = self._store, self._now
        replay, arrivals = self._replay()
        files, conflicts = self._files(arrivals, replay.merged_in)
        target = replace(now, files=files)
        if replay.head != now.head:
            committed = store.commits("--no-walk", replay.head).trees if replay.head else ()
            empty = store.everything.git("hash-object", "-w", "-t", "tree", "--stdin").strip()
            target = replace(target, head=replay.head, committed=next(iter(committed), empty))
        index, staged_conflicts = self._index(arrivals, target)
        target = replace(target, index=index)

        changed = differences(store, now.files, files) + differences(store, now.index, target.index)
        leaving = commits_between(store, target.head, now.head)
        coming = commits_between(store, now.head, target.head)
        remade = {each.signature for each in leaving} & {each.signature for each in coming}
        gone = [c for c in leaving if c in replay.dropped or not c.parents[1:]]
        return Plan(
            self._snapshot,
            target,
            files=sorted({shown_name(each.new.path) for each in changed}),
            conflicts=sorted(map(shown_name, conflicts | staged_conflicts)),
            dropped=[c.subject for c in gone if c.signature not in remade],
            restored=[c.subject for c in coming if c.signature not in remade and not c.parents[1:]],
            published=[each.subject for each in replay.staying.values()],
            remade=len(remade),
        )

    def _read_spans(self) -> list[_Span]:
        steps = self._wish.steps
        names = [name for step in steps for name in (step.before, step.after)]
        read = {name: read_moment(self._store, name) for name in set(names) - {""}}
        known = [*map(read.get, names), self._now]
        if known[0] is None or None in read.values():
            raise no_snapshot()
        moments: list[Moment] = []
        for at, moment in enumerate(known):
            neighbours = known[at:] if at % 2 else [moment, *moments[-1:]]
            moments.append(next(filter(None, neighbours)))
        return [_Span(step, *moments[2 * at : 2 * at + 3]) for at, step in enumerate(steps)]

    def _replay(self) -> tuple[Replay, list[list[Arrival]]]:
        """Also gives what came in during each step."""
        now, published = self._now, self._published()
        whole = [span for span in self._spans if not span.before.has_only_files]
        moves = whole and self._only is None
        start = whole[0].before.head if moves else now.head
        replay, arrivals = Replay(self._store, start, published, self._wish.users_commits), []
        for span in self._spans:
            arrived = []
            if moves and not span.before.has_only_files:
                if span.step.is_turn:
                    arrived = replay.through_turn(span.before, span.after)
                else:
                    replay.through_rewind(span.before, span.after)
                replay.through_pause(span.after, span.until)
            arrivals.append(arrived)
        return replay, arrivals

    def _published(self) -> list[str]:
        """What holds the commits that must stay, in the words of `git rev-list`."""
        worktree, now, base = self._snapshots.worktree, self._now, self._wish.base
        if not (base and find_commit(worktree, f"refs/heads/{base}")):
            base = list_worktrees(worktree)[0].branch
        refs = ["--remotes", "--tags"]
        tip = find_commit(worktree, f"refs/heads/{base}")
        if tip and base != now.branch:
            squashed = now.head and squashed_up_to(worktree, now.branch, now.head, tip)
            return [*refs, *filter(None, (tip, squashed))]
        # Other branches start from this one.
        ours = filter(None, (now.branch, self._wish.fork_branch))
        return [*refs, *(f"--exclude={branch}" for branch in ours), "--branches"]

    def _files(
        self, arrivals: list[list[Arrival]], merged_in: list[Difference]
    ) -> tuple[str, set[str]]:
        # An undo that quietly brought back nothing would lose the only copy.
        reversal = Reversal(self._store, deletion_wins=not self._is_undo)
        for span, arrived in zip(self._spans, arrivals, strict=True):
            ours = self._own_changes(span)
            reversal.take_back(ours)
            on_disk = {each.new.path: each.new for each in ours}
            for old, new in arrived:
                reversal.keep(self._as_on_disk(self._changes(old, new), reversal.wanted, on_disk))
            reversal.conflicts |= on_disk.keys() & self._changed_beside(span.step)
            reversal.keep(self._changes(span.after.files, span.until.files))
        if merged_in:
            on_disk = reversal.wanted | entries_of(self._store, self._now.files)
            changes = (each for each in merged_in if each.new.path in reversal.wanted)
            reversal.keep(self._as_on_disk(changes, reversal.wanted, on_disk))
        for path in not_checked_out(self._snapshots.worktree) if self._now.sparse else ():
            reversal.wanted.pop(path, None)
        return reversal.applied_to(self._now.files)

    def _own_changes(self, span: _Span) -> list[Difference]:
        before = span.before
        found = self._changes(before.files, span.after.files)
        # What was there all along, though the snapshot lacks it, is not new.
        unheld = set(map(PurePath, self._snapshots.could_not_hold(before.files)))
        found = [d for d in found if d.old.exists or not is_within(PurePath(d.old.path), unheld)]
        if before.sparse:
            tracked = entries_of(self._store, before.index)
            for at, each in enumerate(found):
                if not each.old.exists and (entry := tracked.get(each.old.path)):
                    old = each.new if self._is_checkout_of(entry, each.new) else entry
                    found[at] = Difference(old, each.new)
        if before.has_only_files and self._only is None:
            return self._unless_merged_in(found)
        return found

    def _unless_merged_in(self, changes: list[Difference]) -> list[Difference]:
        """An old snapshot has no HEAD, so a file that became what a commit brought is spared."""
        now, brought = self._now, dict[str, list[Difference]]()
        recent = f"--max-count={MOST_COMMITS}"
        for commit in commits_between(self._store, "", now.head, recent) if changes else ():
            if commit.parents[1:] or (commit.parent and commit.id not in now.made_here):
                for each in differences(self._store, commit.parent, commit.id):
                    brought.setdefault(each.new.path, []).append(each)

        def came_in(change: Difference) -> bool:
            versions = brought.get(change.new.path, [])
            return any(self._is_checkout_of(each.old, change.old) for each in versions) and any(
                self._is_checkout_of(each.new, change.new) for each in versions
            )

        return [each for each in changes if not came_in(each)]

    def _changed_beside(self, step: Step) -> set[str]:
        paths: set[str] = set()
        for before, after in step.beside:
            if self._store.has(before):
                after = after if self._store.has(after) else self._now.files
                paths |= {each.new.path for each in self._changes(before, after)}
        return paths

    def _index(self, arrivals: list[list[Arrival]], target: Moment) -> tuple[str, set[str]]:
        """What others had staged is staged again on the new HEAD, less what is taken back."""
        store, now, first = self._store, self._now, self._spans[0].before
        as_of: dict[str, Moment] = {}  # when someone else last had their say on each file
        conflicts = set()
        for span in (span for span in self._spans if not span.before.has_only_files):
            as_of = dict.fromkeys(self._restaged(span.before, span.after), span.before) | as_of
            for path in as_of.keys() & self._restaged(span.after, span.until):
                if self._is_undo and path in self._staged(as_of[path]):
                    conflicts.add(path)
                else:
                    as_of[path] = span.until
        edits = {} if self._is_undo else self._edits_of_turns(arrivals)
        paths = {each.new.path for each in self._changes(now.committed, target.committed)}
        paths |= as_of.keys() | (edits.keys() & self._staged(now).keys())
        committed, entries = entries_of(store, target.committed) if paths else {}, []
        for path in paths:
            unstaged = committed.get(path, Entry(path, ABSENT, "0" * len(now.files)))
            staged, entry = self._staged(as_of.get(path, now)).get(path), None
            if staged:
                entry = merge_entries(store, staged.old, staged.new, unstaged)
                if self._is_undo:
                    entry = entry or staged.new
                elif staged != self._staged(first).get(path):
                    for edit in reversed(edits.get(path, [])):
                        if entry and edit:
                            entry = merge_entries(store, edit.new, entry, edit.old)
                        else:
                            entry = None
                if not entry and self._is_only_in_index(staged):
                    conflicts.add(path)
            entries.append(entry or unstaged)
        return tree_with(store, now.index, entries), conflicts

    def _edits_of_turns(self, arrivals: list[list[Arrival]]) -> dict[str, list[Difference | None]]:
        """Each file's, in order. None stands for one that is mixed with what a commit brought."""
        edits: dict[str, list[Difference | None]] = {}
        for span, arrived in zip(self._spans, arrivals, strict=True):
            mixed = {each.new.path for trees in arrived for each in self._changes(*trees)}
            for each in self._own_changes(span) if span.step.is_turn else ():
                edits.setdefault(each.new.path, []).append(None if each.new.path in mixed else each)
        return edits

    def _is_only_in_index(self, staged: Difference) -> bool:
        path, now = staged.new.path, self._now
        if self._staged(now).get(path) != staged:
            return False
        unstaged = {each.new.path: each.new for each in self._changes(now.index, now.files)}
        return path in unstaged and not self._is_checkout_of(staged.new, unstaged[path])

    def _restaged(self, old: Moment, new: Moment) -> set[str]:
        found = self._changes(old.index, new.index) + self._changes(old.committed, new.committed)
        return {each.new.path for each in found}

    def _staged(self, moment: Moment) -> dict[str, Difference]:
        trees = (moment.committed, moment.index)
        if trees not in self._known_staged:
            self._known_staged[trees] = {each.new.path: each for each in self._changes(*trees)}
        return self._known_staged[trees]

    def _as_on_disk(
        self, arrived: Iterable[Difference], before: dict[str, Entry], after: dict[str, Entry]
    ) -> Iterable[Difference]:
        """A commit's blobs are not the bytes on disk where git converts or filters them."""
        for each in arrived:
            if (path := each.new.path) in after:
                old = before[path] if self._is_checkout_of(each.old, before[path]) else each.old
                new = after[path] if self._is_checkout_of(each.new, after[path]) else each.new
                yield Difference(old, new)

    def _is_checkout_of(self, entry: Entry, on_disk: Entry) -> bool:
        if entry == on_disk or entry.mode != on_disk.mode:
            return entry == on_disk
        if filters_of(self._snapshots.worktree, [entry.path]):
            return True  # we cannot tell without running the filter
        one, other = (read_blob(self._store, each.blob) for each in (entry, on_disk))
        return bool(one and other and one.splitlines() == other.splitlines())

    def _changes(self, old: str, new: str) -> list[Difference]:
        found, only = self._differences(old, new), self._only
        return [each for each in found if only is None or shown_name(each.new.path) in only]
