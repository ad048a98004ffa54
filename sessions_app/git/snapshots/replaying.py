"""Where a branch would stand without a chat's commits.

Every move of HEAD since the chat's first turn is gone through in order. The chat's own commits are
left out unless they are published. Everyone else's are kept, and are made again, with their
authors, dates and messages, if one that they rest on is left out.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.snapshots.moments import Moment
from sessions_app.git.snapshots.store import Store
from sessions_app.git.snapshots.three_way import Reversal, differences, merge_entries, tree_with
from sessions_app.git.trees import Difference, some_of
from sessions_app.git.typed_paths import printable

Arrival = tuple[str, str]  # two trees, between which other people's work came in
REPLACED_HEADERS = re.compile(r"^(tree|parent|gpgsig\S*|mergetag) .*\n( .*\n)*", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    signature: str  # its author, date and subject, which a rebase keeps
    subject: str

    @property
    def parent(self) -> str:
        return self.parents[0] if self.parents else ""


class Replay:
    def __init__(
        self, store: Store, start: str, published: list[str], not_the_chats: Collection[str]
    ) -> None:
        """`published` names, in `git rev-list`'s words, the refs whose commits must stay."""
        self._store, self._published, self._not_the_chats = store, published, not_the_chats
        self.head = start
        self.staying: dict[str, Commit] = {}  # the chat's own, but published
        self.dropped: list[Commit] = []
        self.merged_in: list[Difference] = []  # what the chat did, but a later merge brought too
        self._images: dict[str, str] = {}  # where each commit that was seen stands now

    def through_turn(self, before: Moment, after: Moment) -> list[Arrival]:
        if before.head == after.head:
            return []
        old, new = before.head, after.head
        chain = self._between(old, new)
        here = set(after.made_here) - set(before.made_here)
        made = {each.id for each in chain if self._is_made_by_turn(each, here)}
        start, copies = chain[0].parent if chain else new, set()
        if start != old and self._is_ancestor(old, new):
            self.head = new  # it joined a branch that had merged it
            return [(before.committed, after.committed)]
        if start != old:
            _require_one_branch(before, after)
            replaced = self._between(start, old)
            originals = {each.signature: each for each in replaced}
            copies = {
                each.id
                for each in chain
                if each.id in made
                and each.signature in originals
                and self._edits(each) == self._edits(originals[each.signature])
            }
            is_rebase = len(made) < len(chain) and len(copies) == len(replaced)
            if not is_rebase:
                self._take_back_rewrite(old, new, made)
                return []
        own = made - copies
        self._follow(old, new, chain, own - set(self._not_the_chats))

        arrivals, since = [], old
        for each in chain:
            if each.id in own:
                arrivals.append((since, each.parent))
                since = each.id
        return [(self._tree(a), self._tree(b)) for a, b in [*arrivals, (since, new)] if a != b]

    def through_rewind(self, before: Moment, after: Moment) -> None:
        if before.head != after.head:
            # Other people's commits, as from the base, were published all along.
            remade = {each.signature for each in self._between(after.head, before.head)}
            came = self._between(before.head, after.head)
            ours = {
                each.id for each in came if each.id in after.made_here or each.signature in remade
            }
            if ours & self._published_of(before.head, after.head):
                self.head = after.head
            self._images[after.head] = self.head

    def through_pause(self, before: Moment, after: Moment) -> None:
        """Whatever happened between two turns is someone else's."""
        old, new = before.head, after.head
        if self.head == old:
            self.head = new
        elif old != new:
            chain = self._between(old, new)
            if (chain[0].parent if chain else new) != old and not self._is_ancestor(old, new):
                _require_one_branch(before, after)
            self._follow(old, new, chain, set())

    def _is_made_by_turn(self, commit: Commit, here: set[str]) -> bool:
        """A merge is if it holds the turn's own work, and nobody's commit would be lost with it."""
        if not commit.parents[1:]:
            return commit.id in here
        brought = {each.id for each in self._between(commit.parent, commit.id, whole=True)}
        unpublished = self._between(commit.parent, commit.id, *self._published, whole=True)
        here_only = {each.id for each in unpublished}
        return bool(brought & here) and commit.id in here_only and here_only <= {commit.id, *here}

    def _follow(self, old: str, new: str, chain: list[Commit], own: set[str]) -> None:
        start, copies = chain[0].parent if chain else new, set()
        published = self._published_of(old, new)
        if start != old:
            onto = next((each.id for each in reversed(chain) if each.id in published), start)
            if self.dropped and self.head and onto and onto not in self._images:  # a rebase
                self._with_all_from(onto, self._tree(self.head), self._tree(old))
            self.head = self._images.get(start, start)
            copies = self._copies_of_dropped(chain)
        for each in chain:
            if each.id in own | copies and each.id not in published:
                self.dropped.append(each)
            elif self.head == each.parent or each.id in published:
                self.head = each.id
                self.staying |= {each.id: each} if each.id in own | copies else {}
            else:
                self.head = self._make_again(each)
            self._images[each.id] = self.head

    def _take_back_rewrite(self, old: str, new: str, made: set[str]) -> None:
        """An amend, a reset or a squash goes back whole, so all that it brought must be ours."""
        here_only = {each.id for each in self._between(old, new, *self._published, whole=True)}
        if here_only != made or made & set(self._not_the_chats):
            raise GitError(
                "history_rewritten",
                _(
                    "This chat rewrote the branch's history, and the result has been published or "
                    "holds other people's commits. So the files cannot go back cleanly."
                ),
            )
        self.dropped += [each for each in self._between(old, new) if each.id in made]
        self._images |= dict.fromkeys(made, self.head)

    def _copies_of_dropped(self, chain: list[Commit]) -> set[str]:
        """As a rebase makes. One that someone has amended is theirs."""
        dropped = {each.signature: each for each in self.dropped}
        return {
            each.id
            for each in chain
            if each.signature in dropped
            and self._extent(each) == self._extent(dropped[each.signature])
        }

    def _extent(self, commit: Commit) -> str:
        trees = self._tree(commit.parent), self._tree(commit.id)
        return self._store.git("diff-tree", "-r", "--numstat", *trees)

    def _edits(self, commit: Commit) -> list[str]:
        """Its added and removed lines, wherever in the files they are."""
        trees = self._tree(commit.parent), self._tree(commit.id)
        patch = self._store.git("diff-tree", "-r", "--patch", "--unified=0", *trees)
        return [line for line in patch.split("\n") if not line.startswith(("@@", "index "))]

    def _make_again(self, commit: Commit) -> str:
        store, base, own = self._store, self._tree(commit.parent), self._tree(commit.id)
        reversal = Reversal(store)
        reversal.take_back(differences(store, self._tree(self.head), base))
        reversal.keep(differences(store, base, own))
        tree, conflicts = reversal.applied_to(own)
        for other in commit.parents[1:]:
            tree, clashes = self._with_all_from(other, tree, own)
            conflicts |= clashes
        if conflicts:
            raise GitError(
                "commit_builds_on_it",
                _(
                    "The later commit “%(subject)s” builds on this work, in %(names)s. So the "
                    "files cannot go back without undoing it."
                )
                % {"subject": commit.subject, "names": some_of(conflicts)},
            )
        merged = commit.parents[1:]
        if merged and tree == self._tree(merged[0]) and self._is_ancestor(self.head, merged[0]):
            return merged[0]  # there is nothing left to merge it with
        headers, _separator, message = store.git("cat-file", "commit", commit.id).partition("\n\n")
        parents = "".join(f"parent {each}\n" for each in (self.head, *merged) if each)
        rest = REPLACED_HEADERS.sub("", headers + "\n")
        text = f"tree {tree}\n{parents}{rest}\n{message}"
        return store.everything.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)[:-1]

    def _with_all_from(self, other: str, tree: str, original: str) -> tuple[str, set[str]]:
        """A merge adds nothing that the branch has already, as after a cherry-pick.

        Made again without that, it would undo the other side's work. Also returns the conflicts.
        """
        store, taken = self._store, differences(self._store, original, tree)
        shared = store.git("merge-base", self.head, other, ok_statuses=(0, 1, 128)).strip()
        theirs = {d.new.path: d for d in differences(store, self._tree(shared), self._tree(other))}
        lacking, conflicts = [], set()
        for ours in taken:
            if not (each := theirs.get(ours.new.path)):
                continue
            if whole := merge_entries(store, each.old, ours.new, each.new):
                lacking += [Difference(ours.new, whole)] if whole != ours.new else []
            else:
                conflicts.add(ours.new.path)
        self.merged_in += lacking
        return tree_with(store, tree, (each.new for each in lacking)), conflicts

    def _published_of(self, old: str, new: str) -> set[str]:
        here_only = self._between(old, new, *self._published)
        return {each.id for each in self._between(old, new)} - {each.id for each in here_only}

    def _between(self, old: str, new: str, *unless: str, whole: bool = False) -> list[Commit]:
        return commits_between(self._store, old, new, *unless, whole=whole)

    def _is_ancestor(self, old: str, new: str) -> bool:
        if not (old and new):
            return not old
        return self._store.git("merge-base", old, new, ok_statuses=(0, 1, 128, 255)).strip() == old

    def _tree(self, commit: str) -> str:
        if not commit:
            return self._store.everything.git("hash-object", "-t", "tree", "--stdin").strip()
        return self._store.git("rev-parse", f"{commit}^{{tree}}").strip()


def commits_between(
    store: Store, old: str, new: str, *unless: str, whole: bool = False
) -> list[Commit]:
    """Oldest first. Unless `whole`, a merge stands for the commits that it brought."""
    if not new or old == new:
        return []
    listing = ["rev-list", "--reverse", "--topo-order", "--no-commit-header"]
    listing += ["--format=%H%x00%P%x00%ae %at %s%x00%s", *([] if whole else ["--first-parent"])]
    try:
        found = store.git(*listing, new, "--not", *filter(None, [old]), *unless, "--")
    except GitError as error:
        if error.code != "git_failed":
            raise
        raise GitError(
            "commits_gone",
            _(
                "The commits that the branch had at that point have since been rewritten and "
                "deleted."
            ),
        ) from None
    rows = (line.split("\0") for line in found.split("\n")[:-1])
    return [Commit(id_, tuple(up.split()), by, printable(words)) for id_, up, by, words in rows]


def _require_one_branch(before: Moment, after: Moment) -> None:
    if before.branch and after.branch and before.branch != after.branch:
        raise GitError(
            "branch_changed",
            _(
                "The worktree has since gone from “%(branch)s” to “%(other)s”, so the files "
                "cannot go back cleanly."
            )
            % {"branch": printable(before.branch), "other": printable(after.branch)},
        )
