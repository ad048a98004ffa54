"""The sandbox's copy of the refs. It is always in plain files, which need no git to read."""

import os
import re
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from sessions_app.git.checkout import file_stamp
from sessions_app.git.command import git_line, run_git
from sessions_app.git.refs import NOBODY, find_commit
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.private import LONGEST_TEXT, PrivateFolder
from sessions_app.git.sandboxed.record import Stamp

SHOWN = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes")
DETACHED, SYMBOLIC = "HEAD", "ref: "
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
PACKED = re.compile(r"^([0-9a-f]{40}|[0-9a-f]{64}) (refs/[^\0- ]+)$", re.MULTILINE)
LOGGED = re.compile(rf"(?:{OBJECT_ID.pattern}) ({OBJECT_ID.pattern}) [^\t]*\t?(.*)")
LONGEST_LOG = 1_000_000  # bytes, of its end
CLOCK_TICK = 20_000_000  # nanoseconds

Refs = dict[str, str]  # each an object's id, or the text of a symbolic ref


def stamps_of(paths: Iterable[str | Path]) -> dict[str, Stamp]:
    """A folder that has only just changed may do so again with the same time, so it gets none."""
    recent = time.time_ns() - CLOCK_TICK
    stamps = {str(path): file_stamp(Path(path)) for path in paths}
    return {path: [0] if stamp and stamp[1] > recent else stamp for path, stamp in stamps.items()}


def is_current(stamps: dict[str, Stamp]) -> bool:
    return bool(stamps) and all(file_stamp(Path(path)) == stamp for path, stamp in stamps.items())


def real_stamps(layout: Layout) -> dict[str, Stamp]:
    """Git changes a ref by renaming, which its folder's time shows."""
    common = layout.common
    files = [folder / name for folder in (common, layout.own) for name in ("HEAD", "reftable")]
    stamps = stamps_of([*files, common / "packed-refs", *(common / each for each in SHOWN)])
    for top in SHOWN:
        for parent, folders, _files in os.walk(common / top):
            stamps |= stamps_of(Path(parent, each) for each in folders)
    return stamps


def real_refs(checkout: Path) -> Refs:
    listing = run_git(
        checkout, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *SHOWN
    )
    rows = (line.split(" ") for line in listing.split("\n")[:-1])
    return {name: SYMBOLIC + target if target else value for name, value, target in rows}


def real_head(layout: Layout, refs: Refs) -> tuple[str, str]:
    """Its branch and its commit."""
    if (layout.common / "reftable").is_dir():
        branch = git_line(layout.worktree, "symbolic-ref", "--quiet", "HEAD", ok_statuses=(0, 1))
        return branch or DETACHED, find_commit(layout.worktree, "HEAD") or ""
    value, branch = os.fsdecode((layout.own / "HEAD").read_bytes()).strip(), DETACHED
    for _hop in range(5):
        if value.startswith(SYMBOLIC):
            branch = value.removeprefix(SYMBOLIC)
            value = refs.get(branch, "")
    return branch, value


def packed_text(refs: Refs) -> str:
    names = sorted((n for n in refs if not refs[n].startswith(SYMBOLIC)), key=os.fsencode)
    return "# pack-refs with: sorted \n" + "".join(f"{refs[name]} {name}\n" for name in names)


class PrivateRefs:
    def __init__(self, private: PrivateFolder, layout: Layout) -> None:
        self._private, self._head = private, layout.own_name("HEAD")
        self._heads_log = layout.own_name("logs/HEAD")

    def file_of(self, ref: str) -> str:
        return self._head if ref == DETACHED else ref

    def head(self) -> str:
        """The branch that it is on, as the sandbox names it. Empty if it is damaged."""
        text = self._private.text(self._head).strip()
        if OBJECT_ID.fullmatch(text):
            return DETACHED
        return text.removeprefix(SYMBOLIC) if text.startswith(f"{SYMBOLIC}refs/") else ""

    def value(self, ref: str) -> str:
        text = self._private.text(self.file_of(ref)).strip() or self._packed().get(ref, "")
        return text if OBJECT_ID.fullmatch(text) else ""

    def branches(self) -> Refs:
        loose = {n: self._private.text(n).strip() for n in self._private.files_under("refs/heads")}
        return {
            name: value
            for name, value in (self._packed() | loose).items()
            if name.startswith("refs/heads/") and OBJECT_ID.fullmatch(value)
        }

    def log(self, ref: str) -> list[tuple[str, str]]:
        """Newest first, the commit and the words of each move."""
        return [(each[1], each[2]) for each in reversed(self._logged(ref))]

    def log_arrival(self, branch: str, old: str, new: str) -> None:
        """Or `HEAD@{1}` would skip it, and a reset to that would take back too much."""
        who = f"{NOBODY} {int(time.time())} +0000"
        move = f"{old or '0' * len(new)} {new} {who}\tmoved outside the sandbox"
        for ref in {DETACHED, branch}:
            moves = [*(each[0] for each in self._logged(ref)), move]
            self._private.write(self._log_of(ref), "".join(f"{each}\n" for each in moves))

    def move(self, ref: str, value: str) -> None:
        if value:
            self._private.write(self.file_of(ref), f"{value}\n")
        else:
            self.update({ref: ""})

    def switch(self, ref: str) -> None:
        if ref != DETACHED:
            self._private.write(self._head, f"{SYMBOLIC}{ref}\n")

    def update(self, changes: Refs, spared: Collection[str] = ()) -> None:
        """An empty value deletes. The sandbox's own refs stay."""
        private, changes = self._private, {n: v for n, v in changes.items() if n not in spared}
        if not changes:
            return
        with private.locked("packed-refs"):
            refs = {name: value for name, value in (self._packed() | changes).items() if value}
            private.write("packed-refs", packed_text(refs))
            for name in changes.keys() & private.files_under("refs"):
                private.remove(name)
        for name, value in changes.items():
            if value.startswith(SYMBOLIC):
                private.write(name, f"{value}\n")

    def _log_of(self, ref: str) -> str:
        return self._heads_log if ref == DETACHED else f"logs/{ref}"

    def _logged(self, ref: str) -> list[re.Match[str]]:
        lines = self._private.last_lines(self._log_of(ref), LONGEST_LOG)
        return list(filter(None, map(LOGGED.fullmatch, lines)))

    def _packed(self) -> Refs:
        text = self._private.text("packed-refs", LONGEST_TEXT)
        return {name: value for value, name in PACKED.findall(text)}
