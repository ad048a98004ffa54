"""Keeping a sandbox's own git folder and the real one in step.

Git outside never opens the private folder. What comes out of it is a pack that git has checked,
the ids of commits, and entries of the index. Of the user's refs, only the worktree's own moves.

Each side is compared with the record of the last exchange, so it is safe to be killed at any step.
If both have moved, the outside wins and the sandbox's commits get a ref. No file of the worktree
is ever touched, since both sides share those.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import UNDER_WAY_INSIDE, file_stamp
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.sandboxed import index, refs, secrets, settings
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.objects import Confined, Intake, new_submodules
from sessions_app.git.sandboxed.private import Busy, PrivateFolder
from sessions_app.git.sandboxed.record import Record, replace_file
from sessions_app.git.sandboxed.refs import DETACHED, PrivateRefs
from sessions_app.git.sandboxed.sides import LONG_OPERATIONS, Side, Sides
from sessions_app.git.snapshots.moments import MADE_INSIDE
from sessions_app.git.snapshots.objects import lines
from sessions_app.git.trees import shown_name

KEPT = "refs/orca/kept/"
COMMITS_KEPT = _("The sandbox's commits are kept as %(ref)s.")
STASH_KEPT = _("To get it back yourself, run `git stash apply %(ref)s`.")
MERGE_FILES = ("MERGE_MSG", "MERGE_MODE", "MERGE_HEAD")  # the last says that there is one
PICKING = ("CHERRY_PICK_HEAD", "REVERT_HEAD")
MOST_KEPT, LONGEST_MESSAGE = 10, 100_000


class Exchange:
    def __init__(
        self, layout: Layout, private: Path, records: Path, confined: Confined, last: Record
    ) -> None:
        self._layout, self._records, self._confined, self._last = layout, records, confined, last
        self._worktree, self._name = layout.worktree, layout.own_name
        self._private = PrivateFolder(private)
        self._refs = PrivateRefs(self._private, layout)
        self._sides = Sides(layout, self._private, records, last)
        self._intake = Intake(layout, self._private, confined)
        self._base_index = records / "index"

    def run(self, *, at_rest: bool) -> None:
        try:
            self._carry(at_rest=at_rest)
        finally:
            self._note_under_way()

    def _carry(self, *, at_rest: bool) -> None:
        last = self._last
        if not self._is_whole():
            self._make_anew()
            return
        if not refs.is_current(last.settings):
            self._copy_settings(anew=False)
        outer = self._sides.outer()
        if last.offered and last.offered == outer.tip:
            last.tip = last.offered
        last.offered = ""
        if self._sides.is_away() and not self._come_back(outer, at_rest=at_rest):
            self._carry_tip_out(self._sides.inner(), outer)
        else:
            self._carry_both_ways(outer)
        if at_rest:
            self._keep_other_branches()
            self._keep_stashes()

    def _note_under_way(self) -> None:
        """Or Orca would commit, land or rewind the files of half a rebase."""
        last, note = self._last, self._layout.own / UNDER_WAY_INSIDE
        if now := last.own and self._sides.under_way_inside():
            if now != last.under_way:
                last.under_way = now
                self._save()
            replace_file(note, now)
        elif last.under_way:
            note.unlink(missing_ok=True)
            last.under_way = ""

    def _carry_both_ways(self, outer: Side) -> None:
        inner, last = self._sides.inner(), self._last
        if self._sides.is_away():
            raise Busy  # it has only just left
        try:
            inner_wins = self._carry_tip_out(inner, outer) or outer.tip == last.tip
            outer = self._carry_index_out(inner, self._sides.outer(), inner_wins=inner_wins)
        except GitError:
            if (outer := self._sides.outer()).tip != last.tip:  # or it would never catch up
                if inner.tip != last.tip:
                    self._refs.move(KEPT + inner.tip[:12], inner.tip)
                self._carry_in(inner, outer, everything=True)
            raise
        self._carry_in(inner, outer)

    def _is_whole(self) -> bool:
        needed = ["config", "HEAD", "packed-refs", "objects/info/alternates"]
        needed += [self._name("commondir")] if self._layout.is_linked else []
        is_ours = self._last.own == str(self._layout.own) and self._refs.head()
        return bool(is_ours) and all(map(self._private.stamp, needed))

    def _make_anew(self) -> None:
        """Its objects and its own refs stay."""
        last = self._last
        stranded = tip if (tip := self._sides.inner().tip) != last.tip and last.own else ""
        if stranded:
            self._refs.move(KEPT + stranded[:12], stranded)
        last.own, last.refs = "", {}
        self._save()
        self._sides.forget_copied()
        self._private.remove("worktrees")
        settings.found(self._private, self._layout)
        self._copy_settings(anew=True)
        self._carry_in(self._sides.inner(), self._sides.outer(), everything=True)
        last.own = str(self._layout.own)
        self._keep(stranded, _("The sandbox's git folder had to be made anew."))

    def _copy_settings(self, *, anew: bool) -> None:
        modules = self._records / "modules"
        self._last.settings = settings.copy_settings(
            self._private, self._layout, modules, anew=anew
        )

    def _come_back(self, outer: Side, *, at_rest: bool) -> bool:
        """HEAD inside has left the worktree's branch. Returns whether it is now on it again."""
        last, overtaken = self._last, outer.tip != self._last.tip
        if not (at_rest or overtaken):
            return False
        head, own = self._refs.head(), self._sides.inner().tip
        tip, unfinished = self._refs.value(head), self._sides.is_in_long_operation()
        self._intake.take({tip, own} - {""}, (), outer.tip)
        follows = tip and not (overtaken or unfinished) and self._intake.is_ancestor(own, tip)
        where = _("a detached HEAD") if head == DETACHED else _shown(head)
        if not (follows or overtaken):
            state = _("Git in the sandbox is on %(where)s.") % {"where": where}
            if unfinished:
                state = _("Git in the sandbox is in the middle of a rebase or a bisection.")
            self._keep(tip, state, always=True)
            return False
        with self._private.locked(self._name("index"), self._name("HEAD")):
            if (head, tip) != (self._refs.head(), self._refs.value(head)):
                raise Busy
            if overtaken:
                self._keep(
                    tip,
                    _("The branch moved while git in the sandbox was on %(where)s.")
                    % {"where": where},
                )
            elif tip != own:
                last.news.append(
                    _(
                        "The agent committed on %(where)s. A sandbox has only its worktree's "
                        "branch, so those commits are now on that."
                    )
                    % {"where": where}
                )
            for name in LONG_OPERATIONS:
                self._private.remove(self._name(name))
            self._refs.move(last.branch, tip if follows else own)
            self._refs.switch(last.branch)
        return True

    def _carry_tip_out(self, inner: Side, outer: Side) -> bool:
        """Returns whether the real branch is at the sandbox's commit."""
        last, intake = self._last, self._intake
        if inner.tip == outer.tip:
            last.tip = inner.tip
        if inner.tip == last.tip:
            return inner.tip == outer.tip
        intake.take([inner.tip], (), outer.tip)
        if not self._may_follow(inner, outer):
            self._keep(inner.tip, _("The branch moved both in the sandbox and outside it."))
            return False
        intake.refuse_new_gitlinks(inner.tip, outer.tip, self._staged_gitlinks)
        secrets.refuse_plaintext(self._worktree, inner.tip)
        last.offered = inner.tip
        self._save()
        made = intake.made_inside(inner.tip, outer.tip, self._refs.log(DETACHED))
        moving = ("update-ref", "--no-deref", "-m", " ".join([MADE_INSIDE, *made]))
        with self._outside(self._layout.common / outer.branch, self._layout.own / "HEAD"):
            run_git(self._worktree, *moving, names=[outer.branch, inner.tip, outer.tip])
        last.tip, last.offered, last.refs = inner.tip, "", {}
        return True

    def _may_follow(self, inner: Side, outer: Side) -> bool:
        """Whether the real branch can move to the sandbox's commit, and undo nothing by that."""
        if inner.branch != outer.branch and (
            DETACHED in (inner.branch, outer.branch) or find_commit(self._worktree, inner.branch)
        ):
            return False  # it was not renamed: the user has checked out another
        old, is_ancestor = self._last.tip, self._intake.is_ancestor
        return outer.tip == old or (
            is_ancestor(outer.tip, inner.tip) and not is_ancestor(outer.tip, old)
        )

    def _carry_index_out(self, inner: Side, outer: Side, *, inner_wins: bool) -> Side:
        """With the merge that it belongs to. Returns the outside as it is afterwards."""
        last, real = self._last, self._layout.own / "index"
        merged = inner.merging != last.merging and outer.merging == last.merging and inner_wins
        if merged:
            self._intake.take(inner.merging, (), outer.tip)
            for each in inner.merging:
                self._intake.refuse_new_gitlinks(each, outer.tip, self._staged_gitlinks)
        if inner.index and inner.index != last.inner_index:
            base = index.real_listing(self._worktree, self._base_index)
            listing, changes = index.staged_inside(self._confined, base)
            if changes and outer.index != last.outer_index and not inner_wins:
                now = index.real_listing(self._worktree, real)
                changes = changes.without(index.Changes.between(base, now).paths)
            new = index.gitlinks_in(changes.new) - index.gitlinks_in(base)
            if new := new and new - self._intake.gitlinks(outer.tip, *inner.merging):
                changes = changes.without(new)
                words = f"{new_submodules(new)} " + _("It is not staged outside.")
                if words != last.refused:
                    last.refused = words
                    last.news.append(words)
            if changes:
                self._intake.take((), changes.blobs, "")
                was_in_step = file_stamp(real) == last.outer_index
                with self._outside(real):
                    index.stage(self._worktree, changes, listing)
                if was_in_step:
                    self._note_real_index()
            last.inner_index = inner.index
        if merged:
            self._carry_merge_out(inner.merging)
        return self._sides.outer()

    def _carry_merge_out(self, heads: list[str]) -> None:
        own = self._layout.own
        if heads:
            message = self._private.text(self._name("MERGE_MSG"), LONGEST_MESSAGE)
            replace_file(own / "MERGE_MSG", message)
            replace_file(own / "MERGE_HEAD", lines(heads))
            # A file that is no newer than this counts as not resolved.
            if stamp := self._private.stamp(self._name("MERGE_HEAD")):
                begun = max(0, min(stamp[1], time.time_ns()))
                os.utime(own / "MERGE_HEAD", ns=(begun, begun))
        else:
            for name in (*MERGE_FILES, "AUTO_MERGE"):
                (own / name).unlink(missing_ok=True)
        self._last.merging = heads

    def _carry_in(self, inner: Side, outer: Side, *, everything: bool = False) -> None:
        """All or nothing: a commit on the new tip with the old index would undo what came in."""
        last, private, own = self._last, self._private, self._layout.own
        moved = everything or (outer.branch, outer.tip) != (inner.branch, inner.tip)
        moved = moved or self._refs.value(inner.branch) != inner.tip  # it was deleted
        staged = (
            everything or outer.index != last.outer_index or bool(outer.index) > bool(inner.index)
        )
        if moved or staged or outer.merging != inner.merging:
            locks = {self._name("index"), self._name("HEAD")}
            with private.locked(*locks):
                if not everything and (self._sides.inner() != inner or self._sides.is_away()):
                    raise Busy
                if staged:
                    self._copy_index_in()
                for name in MERGE_FILES if outer.merging != inner.merging else ():
                    if outer.merging and (own / name).exists():
                        private.copy(self._name(name), own / name)
                    else:
                        private.remove(self._name(name))
                if outer.tip != inner.tip:
                    for name in PICKING:
                        private.remove(self._name(name))
                    self._note_arrival(inner, outer)
                if moved:
                    self._refs.move(outer.branch, outer.tip)
                    self._refs.switch(outer.branch)
            if last.branch not in ("", DETACHED, outer.branch):
                left, last.branch, last.refs = last.branch, outer.branch, {}
                self._refs.move(left, refs.real_refs(self._worktree).get(left, ""))
                private.remove(f"logs/{left}")
        last.branch, last.tip, last.merging = outer.branch, outer.tip, outer.merging

    def _note_arrival(self, inner: Side, outer: Side) -> None:
        """So that an agent which is asked to undo an update finds where the branch was."""
        if outer.tip:
            self._refs.log_arrival(outer.branch, inner.tip, outer.tip)
        real, name = self._layout.own / "ORIG_HEAD", self._name("ORIG_HEAD")
        if file_stamp(real)[1:2] > self._private.stamp(name)[1:2]:  # by their times
            self._private.copy(name, real)

    def _copy_index_in(self) -> None:
        name = self._name("index")
        self._note_real_index()
        for shared in self._layout.own.glob("sharedindex.*"):
            self._private.copy(self._name(shared.name), shared)
        if self._last.outer_index:
            self._private.copy(name, self._base_index)
        else:
            self._private.remove(name)
        self._last.inner_index = self._private.stamp(name)
        if self._last.own:  # at first, it comes with the settings
            secrets.teach_filter(self._private, self._layout)

    def _note_real_index(self) -> None:
        real, new = self._layout.own / "index", self._base_index.with_suffix(".new")
        self._last.outer_index = file_stamp(real)
        if self._last.outer_index:
            shutil.copy2(real, new)
            new.replace(self._base_index)
        else:
            self._base_index.unlink(missing_ok=True)

    def _staged_gitlinks(self) -> set[str]:
        return index.gitlinks_in(index.real_listing(self._worktree, self._layout.own / "index"))

    def _keep_other_branches(self) -> None:
        """They would go with the sandbox."""
        last, copied = self._last, self._sides.copied()
        own = [
            (name, tip)
            for name, tip in sorted(self._refs.branches().items())
            if tip not in (copied.get(name), last.tip, *last.kept) and name != last.branch
        ]
        for name, tip in own[:MOST_KEPT]:
            self._keep(
                tip, _("The branch %(name)s exists only in the sandbox.") % {"name": _shown(name)}
            )

    def _keep_stashes(self) -> None:
        """One may be the only copy of the user's uncommitted work."""
        new = [each for each in self._sides.stashes_inside() if each not in self._last.kept]
        for each in new[:MOST_KEPT]:
            self._keep(each, _("Git in the sandbox has stashed uncommitted work."), how=STASH_KEPT)

    def _keep(
        self, commit: str, why: str, *, always: bool = False, how: str = COMMITS_KEPT
    ) -> None:
        last = self._last
        if not commit or commit in last.kept:
            return
        self._intake.take([commit], (), "")
        if not self._intake.is_on_a_real_ref(commit):
            ref = KEPT + commit[:12]
            run_git(self._worktree, "update-ref", names=[ref, commit])
            self._refs.move(ref, commit)
            last.news.append(f"{why} " + how % {"ref": ref})
        elif always:
            meanwhile = _("Until it is back on the branch, its files show as changes.")
            last.news.append(f"{why} {meanwhile}")
        last.kept = [*last.kept[-1000:], commit]
        self._save()

    @contextmanager
    def _outside(self, *files: Path) -> Iterator[None]:
        """A git outside may be changing the same files."""
        before = list(map(file_stamp, files))
        try:
            yield
        except GitError:
            locks = [file_stamp(each.with_name(f"{each.name}.lock")) for each in files]
            fresh = any(lock and time.time_ns() - lock[1] < 60e9 for lock in locks)
            if (
                fresh
                or before != list(map(file_stamp, files))
                or not refs.is_current(self._last.refs)
            ):
                raise Busy from None
            raise

    def _save(self) -> None:
        self._last.write(self._records / "record.json")


def _shown(ref: str) -> str:
    name = shown_name(ref.removeprefix("refs/heads/"))[:80]
    return f"“{''.join(filter(str.isprintable, name))}”"
