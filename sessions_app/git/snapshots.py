"""A worktree's files, byte for byte, as git trees under private refs.

The trees are in the repository's objects, but are made through a git folder of our own. Its index
is reused, so cost follows what changed, and its attributes switch off every conversion and filter.
It is not in the repository, where a sandboxed agent could write to its configuration.
"""

import fcntl
import json
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sessions_app.git.checkout import common_git_folder, file_stamp, filters_of, git_folder
from sessions_app.git.command import GitError, git_fields, nul_ended, run_git
from sessions_app.git.trees import read_raw, scratch_index, shown_name

LARGEST_FILE = 100_000_000
LARGEST_LFS_FILE = 1_000_000  # a copy in git's objects would undo the point of LFS
MOST_NEW_BYTES = 1_000_000_000  # of untracked files; a data set may not be ignored yet
BATCH = 10_000
DAY = 24 * 60 * 60
KEPT_FOR = 30 * DAY
MOST_TURN_SNAPSHOTS = 200

ATTRIBUTES = "* -text -crlf -filter -ident !working-tree-encoding\n"
COPIED_SETTINGS = (
    r"^(core\.(filemode|symlinks|ignorecase|precomposeunicode|sharedrepository|excludesfile)"
    r"|extensions\.objectformat)$"
)
IGNORED = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")


Purpose = Literal["turn", "safety"]


@dataclass(frozen=True)
class Snapshot:
    tree: str
    nested: list[str]  # repositories, which it cannot hold
    left_out: list[str]  # files that are too large, or unreadable


class Snapshots:
    def __init__(self, worktree: str, store: Path) -> None:
        """`store` is this worktree's own, and its name goes into the refs."""
        self.worktree = worktree
        self._store = store
        self._refs = f"refs/orca/snapshots/{store.name}"
        self._state: dict[str, Any] = {}

    @property
    def has_index(self) -> bool:
        return (self._store / "index").exists()

    def take(self, keep: Purpose | None = None, also: Collection[str] = ()) -> Snapshot:
        """It holds the files in `also` even if ignored or large. Without `keep` it gets no ref."""
        with self._locked():
            try:
                return self._take(keep, also)
            except GitError as error:
                if error.code != "git_failed":
                    raise
                # Our index may name objects that are gone, as in a repository cloned afresh.
                self._state = {}
                (self._store / "index").unlink(missing_ok=True)
                return self._take(keep, also)

    def prune(self) -> None:
        listing = ("for-each-ref", "--sort=-refname", "--format=%(refname)", self._refs)
        refs = run_git(self.worktree, *listing).split()
        turns = [ref for ref in refs if "/turn/" in ref]
        since = (time.time() - KEPT_FOR) * 1000
        old = {ref for ref in refs if int(ref.rpartition("/")[2]) < since}
        if unwanted := (old | set(turns[MOST_TURN_SNAPSHOTS:])) - set(turns[:1]):
            orders = "".join(f"delete {ref}\n" for ref in unwanted)
            run_git(self.worktree, "update-ref", "--stdin", stdin=orders)
        for record in self._store.glob("unheld/*"):
            if record.stat().st_mtime * 1000 < since:
                record.unlink(missing_ok=True)

    def could_not_hold(self, tree: str) -> set[str]:
        """The files and nested repositories that were there, though the tree lacks them."""
        try:
            return set(os.fsdecode((self._store / "unheld" / tree).read_bytes()).split("\0")[:-1])
        except FileNotFoundError:
            return set()

    def require(self, tree: str) -> None:
        asking = ("rev-parse", "--verify", "--quiet", f"{tree}^{{tree}}")
        if not (tree and run_git(self.worktree, *asking, ok_statuses=(0, 1))):
            raise GitError("no_snapshot", "There is no snapshot of the files at that point.")

    @contextmanager
    def checked_out(self, tree: str, folder: Path) -> Iterator[Callable[[], list[str]]]:
        """Writes the tree into an empty folder. Gives a way to ask which of its files differ."""
        with self._locked():
            self.require(tree)
        with scratch_index() as index:
            there = index | {"GIT_WORK_TREE": str(folder)}
            self.git("read-tree", tree, index=there)
            self.git("checkout-index", "--all", "--index", index=there)

            def altered() -> list[str]:
                self.git("update-index", "-q", "--refresh", index=there)
                return self.fields("diff-files", "-z", "--name-only", index=there)

            yield altered

    def git(self, *command: str, stdin: str = "", index: dict[str, str] | None = None) -> str:
        """Git as our own folder sets it up. Only after a `take`."""
        variables = {
            "GIT_DIR": str(self._store),
            "GIT_WORK_TREE": self.worktree,
            "GIT_OBJECT_DIRECTORY": f"{self._state['common']}/objects",
            **(index or {}),
        }
        return run_git(self.worktree, *command, stdin=stdin, variables=variables)

    def fields(self, *command: str, index: dict[str, str] | None = None) -> list[str]:
        return self.git(*command, index=index).split("\0")[:-1]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        for folder in ("info", "refs", "unheld"):
            (self._store / folder).mkdir(parents=True, exist_ok=True)
        with (self._store / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self._store / "index.lock").unlink(missing_ok=True)  # left by a kill
            state, draft = self._store / "state", self._store / "state.new"
            self._state = json.loads(state.read_text()) if state.exists() else {}
            before = dict(self._state)
            yield
            if self._state != before:
                draft.write_text(json.dumps(self._state))
                draft.replace(state)

    def _take(self, keep: Purpose | None, also: Collection[str]) -> Snapshot:
        own, state = git_folder(self.worktree), self._state
        common = Path(state.get("common", own))
        stamp = [*map(file_stamp, (own / "index", common / "config", common / "info/exclude"))]
        if stamp[1:] != state.get("stamp", [])[1:]:
            self._set_up()

        with ThreadPoolExecutor(1) as aside:
            walk = aside.submit(self.fields, "ls-files", "-z", "--others", "--exclude-standard")
            differences, _ = read_raw(self.fields("diff-files", "-z", "--raw"))
            others = walk.result()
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
        known = "" if dropped or held else self._tree_as_last_kept()
        tree = known or self.git("write-tree").strip()

        now = time.time()
        already_kept = tree == state.get("tree") and now < state["at"] + DAY
        if keep == "safety" or (keep and not already_kept):
            ref = f"{self._refs}/{keep}/{int(now * 1000)}"
            run_git(self.worktree, "update-ref", ref, tree)
            if keep == "turn":
                state |= {"tree": tree, "at": now, "ref": ref}
        state["index"] = file_stamp(self._store / "index") if tree == state.get("tree") else None
        # What was held by force has to be looked at again the next time.
        state["stamp"] = [None, *stamp[1:]] if also else stamp
        nested = [name[:-1] for name in others if name.endswith("/")]
        if keep and (nested or left_out):
            unheld = nul_ended(self.could_not_hold(tree) | {*nested, *left_out})
            (self._store / "unheld" / tree).write_bytes(os.fsencode(unheld))
        return Snapshot(tree, nested, left_out)

    def _tree_as_last_kept(self) -> str:
        """Saves a call to git if nothing has changed. Its ref shows that the tree still exists."""
        state = self._state
        same = "ref" in state and state.get("index") == file_stamp(self._store / "index")
        return state["tree"] if same and Path(state["common"], state["ref"]).is_file() else ""

    def _set_up(self) -> None:
        common = self._state["common"] = common_git_folder(self.worktree)
        settings = ["[core]", "repositoryformatversion = 1", "bare = false", "autocrlf = false"]
        settings += ["sparseCheckout = false", "ignoreStat = false", "untrackedCache = false"]
        listing = ("config", "-z", "--get-regexp", COPIED_SETTINGS)
        for found in git_fields(self.worktree, *listing, ok_statuses=(0, 1)):
            key, has_value, value = found.partition("\n")
            quoted = json.dumps(value if has_value else "true", ensure_ascii=False)
            settings.append("[{}]\n{} = {}".format(*key.split("."), quoted))
        exclude = Path(common, "info/exclude")
        for name, content in {
            "HEAD": b"ref: refs/heads/none\n",
            "config": os.fsencode("\n".join(settings) + "\n"),
            "info/attributes": ATTRIBUTES.encode(),
            "info/exclude": exclude.read_bytes() if exclude.is_file() else b"",
        }.items():
            (self._store / name).write_bytes(content)

    def _sort(self, wanted: set[str], forced: set[str]) -> tuple[set[str], list[str]]:
        """The files to hold, and those to leave out."""
        held, left_out, perhaps_lfs, sizes = set(), set(), [], {}
        for name in wanted | forced:
            path = f"{self.worktree}/{name}"
            try:
                status = os.lstat(path)
            except OSError:
                continue
            regular = stat.S_ISREG(status.st_mode)
            if stat.S_ISLNK(status.st_mode) or (regular and name in forced):
                held.add(name)
            elif regular and (status.st_size > LARGEST_FILE or not os.access(path, os.R_OK)):
                left_out.add(name)
            elif regular:
                held.add(name)
                sizes[name] = status.st_size
                perhaps_lfs += [name] if status.st_size > LARGEST_LFS_FILE else []
        left_out |= {n for n, f in filters_of(self.worktree, perhaps_lfs).items() if f == "lfs"}
        self._refuse_too_much({name: sizes[name] for name in sizes.keys() - left_out})
        return held - left_out, sorted(left_out)

    def _refuse_too_much(self, sizes: dict[str, int]) -> None:
        if sum(sizes.values()) > MOST_NEW_BYTES:
            untracked = sizes.keys() - set(git_fields(self.worktree, "ls-files", "-z"))
            if sum(sizes[name] for name in untracked) > MOST_NEW_BYTES:
                largest = shown_name(max(untracked, key=sizes.__getitem__))
                raise GitError(
                    "too_much_untracked",
                    f"There is over 1 GB of new untracked files, such as {largest}. "
                    "Have git ignore them, or move them out.",
                )
