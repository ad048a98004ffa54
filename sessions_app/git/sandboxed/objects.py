"""Taking objects in from the sandbox. Git names each by its content, so none can be replaced."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO

from orca_web.platform.english import _
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.snapshots.moments import MADE_HERE, MOST_COMMITS
from sessions_app.git.snapshots.objects import lines
from sessions_app.git.trees import SUBMODULE, some_of

# Runs git in the sandbox with these arguments and this input, and gives what it printed as a file.
Confined = Callable[[Sequence[str], str], AbstractContextManager[IO[bytes]]]

MOST_BYTES = 2 * 1024**3  # in one exchange
FEW_OBJECTS = 100  # as for a fetch, which keeps more as a pack
PACK_HEADER = 12
LARGE_FILE = re.compile(r"lfs/objects/(\w\w)/(\w\w)/(\1\2[0-9a-f]{60})", re.ASCII)


class Intake:
    def __init__(self, layout: Layout, private: PrivateFolder, confined: Confined) -> None:
        self._layout, self._private, self._confined = layout, private, confined
        self._worktree = layout.worktree

    def take(self, commits: Collection[str], blobs: Collection[str], known: str) -> None:
        """With all that they refer to. `known` is a real commit, or empty."""
        if not (commits or blobs):
            return
        wanted = lines([*commits, *blobs, *([f"^{known}"] if known else [])])
        packing = ("pack-objects", "--revs", "--local", "--missing=allow-any", "--stdout", "-q")
        with self._confined(packing, wanted) as pack:
            self._unpack(pack)
        asking = ("cat-file", "--batch-check=%(objecttype)")
        kinds = run_git(self._worktree, *asking, stdin=lines([*commits, *blobs])).split("\n")[:-1]
        if kinds != ["commit"] * len(commits) + ["blob"] * len(blobs):
            raise GitError("damaged", _("Some of its objects are missing or damaged."))
        if commits:
            walking = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
            run_git(self._worktree, *walking, stdin=wanted, slow=True)
        self._take_large_files()

    def is_ancestor(self, old: str, new: str) -> bool:
        if not (old and new):
            return not old
        return not run_git(self._worktree, "rev-list", "--max-count=1", old, f"^{new}")

    def is_on_a_real_ref(self, commit: str) -> bool:
        return not self._unpublished(commit, "--max-count=1")

    def made_inside(self, commit: str, old: str, log: Sequence[tuple[str, str]]) -> list[str]:
        """Newest first. The sandbox wrote `log`, so it cannot claim a commit of a real ref."""
        since = [f"^{old}"] if old else []
        made = {each for each, words in log if MADE_HERE.match(words)}
        new = self._unpublished(commit, f"--max-count={MOST_COMMITS}", *since)
        return [each for each in new if each in made]

    def gitlinks(self, *commits: str) -> set[str]:
        listing = ("ls-tree", "-r", "-d", "-z", "--full-tree")
        entries = (e for c in commits if c for e in git_fields(self._worktree, *listing, c))
        return {each.partition("\t")[2] for each in entries if each.startswith(SUBMODULE)}

    def refuse_new_gitlinks(self, commit: str, old: str, staged: Callable[[], set[str]]) -> None:
        """Git outside would go into such a folder, and obey the settings that it found there."""
        if new := (found := self.gitlinks(commit)) and found - self.gitlinks(old) - staged():
            walked = self._unpublished(commit, "--boundary")
            real = [each[1:] for each in walked if each.startswith("-")] if walked else [commit]
            if new := new - self.gitlinks(*real):
                raise new_submodules(new)

    def _unpack(self, pack: IO[bytes]) -> None:
        git = partial(run_git, self._worktree, variables={"GIT_ALLOC_LIMIT": "1g"}, slow=True)
        count = int.from_bytes(os.pread(pack.fileno(), PACK_HEADER, 0)[8:])
        if count >= FEW_OBJECTS:
            # Checked apart first, since git leaves a pack that it refuses among the real ones.
            with tempfile.TemporaryDirectory(dir=self._private.path.parent) as folder:
                with (copy := Path(folder, "new.pack")).open("wb") as file:
                    shutil.copyfileobj(pack, file)
                git("index-pack", "--strict", str(copy))
                with copy.open("rb") as file:
                    git("index-pack", "--stdin", stdin=file)
        elif count:
            git("unpack-objects", "-q", "--strict", stdin=pack)

    def _unpublished(self, commit: str, *options: str) -> list[str]:
        real = ("--not", "--branches", "--tags", "--remotes")
        return run_git(self._worktree, "rev-list", *options, commit, *real).split()

    def _take_large_files(self) -> None:
        for name in self._private.files_under("lfs/objects"):
            match, target = LARGE_FILE.fullmatch(name), self._layout.common / name
            if match and self._private.stamp(name) and not target.exists():
                with self._private.open(name) as source:
                    _copy_if_true(source, match[3], target)


def new_submodules(paths: Collection[str]) -> GitError:
    words = _("A sandbox cannot add a submodule or a repository of its own: %(names)s.") % {
        "names": some_of(paths)
    }
    return GitError("new_submodule", words)


def _copy_if_true(source: IO[bytes], digest: str, target: Path) -> None:
    store, found = target.parents[3] / "tmp", hashlib.sha256()
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=store) as copy:
        while piece := source.read(1 << 20):
            found.update(piece)
            copy.write(piece)
            if copy.tell() > MOST_BYTES:
                raise too_large()
        copy.flush()
        if found.hexdigest() == digest:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.fchmod(copy.fileno(), 0o644)
            os.link(copy.name, target)


def too_large() -> GitError:
    return GitError(
        "too_large",
        _("It is more than %(most)s GB at once.") % {"most": MOST_BYTES >> 30},
    )
