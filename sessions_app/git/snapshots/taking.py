"""A worktree's files, byte for byte, with its index and HEAD, kept in the repository's store.

They are taken through a git folder of our own. Its index is reused, so cost follows what changed,
and its attributes switch off every conversion and filter. It is not in the repository, where a
sandboxed agent could write to its configuration.
"""

import fcntl
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from orca_web.platform.english import _
from sessions_app.git.checkout import empty_tree, file_stamp, filters_of, git_folder
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import current_branch, find_commit
from sessions_app.git.snapshots import pruning
from sessions_app.git.snapshots.moments import (
    MOST_COMMITS,
    Moment,
    commits_made_here,
    index_tree,
    write_moment,
)
from sessions_app.git.snapshots.objects import object_variables, require_room
from sessions_app.git.snapshots.old_refs import move_old_refs
from sessions_app.git.snapshots.store import LATEST, Held, Store, pin_name
from sessions_app.git.trees import read_raw, scratch_index, shown_name

LARGEST_FILE = 100_000_000
LARGEST_LFS_FILE = 1_000_000  # a copy of each version would undo the point of LFS
MOST_NEW_BYTES = 1_000_000_000  # of untracked files; a data set may not be ignored yet
BATCH = 10_000

ATTRIBUTES = "* -text -crlf -filter -ident !working-tree-encoding\n"
COPIED_SETTINGS = (
    r"^(core\.(filemode|symlinks|ignorecase|precomposeunicode|sharedrepository|excludesfile)"
    r"|extensions\.objectformat)$"
)
IGNORED = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")


KeptFor = Literal["turn", "safety"]


@dataclass(frozen=True)
class Snapshot:
    tree: str
    nested: list[str]  # repositories, which it cannot hold
    left_out: list[str]  # files that are too large, or unreadable
    moment: str  # the tree, together with the index and HEAD


def no_snapshot() -> GitError:
    return GitError(
        "no_snapshot",
        _("There is no snapshot of the files at that point. Old ones are dropped to save space."),
    )


class Snapshots:
    def __init__(self, worktree: str, folder: Path) -> None:
        """`folder` is this worktree's own, and lies beside the stores."""
        self.worktree, self.owner, self.stores = worktree, folder.name, folder.parent
        self._folder = folder
        self._state: dict[str, Any] = {}

    @cached_property
    def store(self) -> Store:
        return Store(self.worktree, self.stores)

    @property
    def has_index(self) -> bool:
        return (self._folder / "index").exists()

    def take(self, keep: KeptFor | None = None, also: Collection[str] = ()) -> Snapshot:
        """It holds the files in `also` even if ignored or large.

        Without `keep` it is sure to last only until the next.
        """
        with self._locked():
            if not (self._state and (self.store.pins / self.owner / LATEST).exists()):
                move_old_refs(self.store)
                self._start_afresh()
            try:
                return self._take_or_sweep(keep, also)
            except GitError as error:
                if error.code != "git_failed":
                    raise
                # Our index may name objects that are gone, as after a snapshot that was cut short.
                self._start_afresh()
                return self._take_or_sweep(keep, also)

    def prune(self, budget: int) -> None:
        pruning.prune(self.store, budget)
        for record in self._folder.glob("unheld/*"):
            if record.stat().st_mtime < time.time() - pruning.KEPT_FOR:
                record.unlink(missing_ok=True)

    def could_not_hold(self, tree: str) -> set[str]:
        """The files and nested repositories that were there, though the tree lacks them."""
        try:
            return set(os.fsdecode((self._folder / "unheld" / tree).read_bytes()).split("\0")[:-1])
        except FileNotFoundError:
            return set()

    def ever_unheld(self) -> set[str]:
        records = self._folder.glob("unheld/*")
        return {name for record in records for name in self.could_not_hold(record.name)}

    def require(self, tree: str) -> None:
        if not self.store.has(tree):
            raise no_snapshot()

    @contextmanager
    def checked_out(self, tree: str, folder: Path) -> Iterator[Callable[[], list[str]]]:
        """Writes the tree into an empty folder. Gives a way to ask which of its files differ.

        The folder's `.git` gets an index of them, and nothing else.
        """
        self.require(tree)
        with self._locked():
            if not (self._folder / "config").exists():
                self._set_up()
        with scratch_index() as index:
            there = index | {"GIT_WORK_TREE": str(folder)}
            self.git("read-tree", tree, index=there)
            self.git("checkout-index", "--all", "--index", index=there)
            (folder / ".git").mkdir()
            shutil.copy(index["GIT_INDEX_FILE"], folder / ".git/index")

            def altered() -> list[str]:
                self.git("update-index", "-q", "--refresh", index=there)
                return self.fields("diff-files", "-z", "--name-only", index=there)

            yield altered

    def git(self, *command: str, stdin: str = "", index: dict[str, str] | None = None) -> str:
        """Git as our own folder sets it up. Only after a `take`.

        Our own index must name nothing but what the store keeps. Another may name any object.
        """
        objects = self.store.variables if index else object_variables(self.store.kept.path)
        variables = {"GIT_DIR": str(self._folder), "GIT_WORK_TREE": self.worktree}
        variables |= objects | (index or {})
        return run_git(self.worktree, *command, stdin=stdin, variables=variables)

    def fields(self, *command: str, index: dict[str, str] | None = None) -> list[str]:
        return self.git(*command, index=index).split("\0")[:-1]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        for folder in ("info", "refs", "unheld"):
            (self._folder / folder).mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self._folder / "index.lock").unlink(missing_ok=True)  # left by a kill
            state, draft = self._folder / "state", self._folder / "state.new"
            self._state = json.loads(state.read_text()) if state.exists() else {}
            before = dict(self._state)
            yield
            if self._state != before:
                draft.write_text(json.dumps(self._state))
                draft.replace(state)

    def _start_afresh(self) -> None:
        self._state = {}
        (self._folder / "index").unlink(missing_ok=True)

    def _take_or_sweep(self, keep: KeptFor | None, also: Collection[str]) -> Snapshot:
        try:
            with self.store.locked():
                return self._take(keep, also)
        except (GitError, OSError) as error:
            if getattr(error, "code", "") not in ("disk_full", "too_much_untracked"):
                with suppress(GitError, OSError):  # the user needs the first failure's reason
                    pruning.sweep(self.store)
            raise

    def _take(self, keep: KeptFor | None, also: Collection[str]) -> Snapshot:
        own, common, state = git_folder(self.worktree), self.store.common, self._state
        stamp = [*map(file_stamp, (own / "index", common / "config", common / "info/exclude"))]
        if stamp[1:] != state.get("stamp", [])[1:]:
            self._set_up()
        last = Moment(**state["moment"]) if "moment" in state else Moment("")

        with ThreadPoolExecutor(2) as aside:
            walk = aside.submit(self.fields, "ls-files", "-z", "--others", "--exclude-standard")
            staged = aside.submit(self._index_and_head, last, [stamp[0], file_stamp(own / "HEAD")])
            differences, _rest = read_raw(self.fields("diff-files", "-z", "--raw"))
            others, (moment, commits, looked_at) = walk.result(), staged.result()
        gone = {each.new.path for each in differences if not each.new.exists}
        wanted = {each.new.path for each in differences if each.new.exists}
        wanted |= {name for name in others if not name.endswith("/")}
        if stamp != state.get("stamp") or any(".gitignore" in name for name in wanted | gone):
            # Of the ignored files, we hold just those that the user's index tracks.
            tracked, ours = set(git_fields(self.worktree, *IGNORED)), set(self.fields(*IGNORED))
            wanted, gone = (wanted - (ours - tracked)) | (tracked - ours), gone | (ours - tracked)
        held, left_out = self._sort(wanted, set(also))

        if dropped := (gone | wanted) - held:
            self.git("update-index", "-z", "--force-remove", "--stdin", stdin=nul_ended(dropped))
        # In batches, so that a first snapshot that runs out of time has still got somewhere.
        names, adding = sorted(held), ("--add", "--remove", "--replace", "--stdin")
        for at in range(0, len(names), BATCH):
            self.git("update-index", "-z", *adding, stdin=nul_ended(names[at : at + BATCH]))
        untouched = state.get("index") == file_stamp(self._folder / "index")
        tree = last.files if untouched else self.git("write-tree").strip()

        name = self._pin(replace(moment, files=tree), last, commits, keep)
        state |= {"index": file_stamp(self._folder / "index"), "looked_at": looked_at}
        # What was held by force has to be looked at again the next time.
        state["stamp"] = [None, *stamp[1:]] if also else stamp
        nested = [name[:-1] for name in others if name.endswith("/")]
        if keep and (nested or left_out):
            unheld = nul_ended(self.could_not_hold(tree) | {*nested, *left_out})
            (self._folder / "unheld" / tree).write_bytes(os.fsencode(unheld))
        return Snapshot(tree, nested, left_out, name)

    def _index_and_head(self, last: Moment, stamps: list[list[int]]) -> tuple[Moment, Held, Any]:
        """They are copied to the store, with the commits that are new since the last snapshot."""
        worktree, store = self.worktree, self.store
        head = find_commit(worktree, "HEAD") or ""
        if (head, stamps) == (last.head, self._state.get("looked_at")):
            return last, Held(), stamps
        sparse = (git_folder(worktree) / "info/sparse-checkout").exists()
        moment, new = replace(last, branch=current_branch(worktree), sparse=sparse), Held()
        if head != last.head or not last.committed:
            new = store.commits("--max-count=1", head) if head else Held([empty_tree(worktree)])
            [committed] = new.trees
            if head and last.head:
                since = ("--ignore-missing", head, "--not", last.head, "--remotes")
                new += store.commits(f"--max-count={MOST_COMMITS}", *since)
            # The first copy also spares the snapshot from writing each file on its own.
            known = [last.committed] if last.committed else [committed] * sparse
            store.copy(new, store.kept, known, largest=LARGEST_FILE)
            made_here = commits_made_here(worktree) if head else []
            moment = replace(moment, head=head, committed=committed, made_here=made_here)
        index = index_tree(worktree, store)
        if index not in (last.index, moment.committed):
            store.copy(Held([index]), store.kept, known=[moment.committed])
        return replace(moment, index=index), new, stamps

    def _pin(self, moment: Moment, last: Moment, commits: Held, keep: KeptFor | None) -> str:
        state, now = self._state, time.time()
        name: str = state["name"] if moment == last else write_moment(self.store.kept, moment)
        # Commits wait for a snapshot that is kept, which needs them to tell what a turn did.
        commits += Held(**state.get("commits", {}))
        held = moment.held(name) + commits
        if moment != last:
            self.store.pin(self.owner, LATEST, held)
        state |= {"moment": asdict(moment), "name": name, "commits": asdict(commits)}
        kept, pin, at = state.get("kept", ("", "", 0))
        fresh = kept == name and now < at + pruning.DAY
        if keep == "safety" or (keep and not (fresh and (self.store.pins / pin).exists())):
            self.store.pin(self.owner, pin := pin_name(keep), held)
            if keep == "turn":
                state |= {"kept": [name, f"{self.owner}/{pin}", now], "commits": {}}
        return name

    def _set_up(self) -> None:
        settings = ["[core]", "repositoryformatversion = 1", "bare = false", "autocrlf = false"]
        settings += ["sparseCheckout = false", "ignoreStat = false", "untrackedCache = false"]
        listing = ("config", "-z", "--get-regexp", COPIED_SETTINGS)
        for found in git_fields(self.worktree, *listing, ok_statuses=(0, 1)):
            key, has_value, value = found.partition("\n")
            quoted = json.dumps(value if has_value else "true", ensure_ascii=False)
            settings.append("[{}]\n{} = {}".format(*key.split("."), quoted))
        exclude = self.store.common / "info/exclude"
        for name, content in {
            "HEAD": b"ref: refs/heads/none\n",
            "config": os.fsencode("\n".join(settings) + "\n"),
            "info/attributes": ATTRIBUTES.encode(),
            "info/exclude": exclude.read_bytes() if exclude.is_file() else b"",
        }.items():
            (self._folder / name).write_bytes(content)

    def _sort(self, wanted: set[str], forced: set[str]) -> tuple[set[str], list[str]]:
        """The files to hold, and those to leave out."""
        held, left_out, perhaps_lfs, sizes = set(), set(), [], {}
        forced_bytes = 0
        for name in wanted | forced:
            path = f"{self.worktree}/{name}"
            try:
                status = os.lstat(path)
            except OSError:
                continue
            regular = stat.S_ISREG(status.st_mode)
            if stat.S_ISLNK(status.st_mode) or (regular and name in forced):
                held.add(name)
                forced_bytes += status.st_size
            elif regular and (status.st_size > LARGEST_FILE or not os.access(path, os.R_OK)):
                left_out.add(name)
            elif regular:
                held.add(name)
                sizes[name] = status.st_size
                perhaps_lfs += [name] if status.st_size > LARGEST_LFS_FILE else []
        left_out |= {n for n, f in filters_of(self.worktree, perhaps_lfs).items() if f == "lfs"}
        sizes = {name: sizes[name] for name in sizes.keys() - left_out}
        self._refuse_too_much(sizes)
        require_room(self.store.path, sum(sizes.values()) + forced_bytes)
        return held - left_out, sorted(left_out)

    def _refuse_too_much(self, sizes: dict[str, int]) -> None:
        if sum(sizes.values()) > MOST_NEW_BYTES:
            untracked = sizes.keys() - set(git_fields(self.worktree, "ls-files", "-z"))
            if sum(sizes[name] for name in untracked) > MOST_NEW_BYTES:
                largest = shown_name(max(untracked, key=sizes.__getitem__))
                raise GitError(
                    "too_much_untracked",
                    _(
                        "There is over 1 GB of new untracked files, such as %(largest)s. Have git "
                        "ignore them, or move them out."
                    )
                    % {"largest": largest},
                )
