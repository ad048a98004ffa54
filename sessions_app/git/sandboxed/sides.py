"""Where the worktree's branch, index and merge stand, inside the sandbox and outside it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sessions_app.git.checkout import UNDER_WAY, file_stamp
from sessions_app.git.sandboxed import refs
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.private import Busy, PrivateFolder
from sessions_app.git.sandboxed.record import Record, Stamp, replace_file
from sessions_app.git.sandboxed.refs import DETACHED, OBJECT_ID, PrivateRefs

LONG_OPERATIONS = ("rebase-merge", "rebase-apply", "BISECT_LOG")  # during which HEAD wanders
AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")


@dataclass(frozen=True)
class Side:
    branch: str
    tip: str
    merging: list[str]
    index: Stamp


class Sides:
    def __init__(self, layout: Layout, private: PrivateFolder, records: Path, last: Record) -> None:
        self._layout, self._private, self._last = layout, private, last
        self._refs, self._name = PrivateRefs(private, layout), layout.own_name
        self._copied_refs = records / "refs.json"

    def outer(self) -> Side:
        """It also brings the copy of the other refs up to date."""
        last, own = self._last, self._layout.own
        staged = file_stamp(own / "index")
        if not refs.is_current(last.refs):
            stamps, real = refs.real_stamps(self._layout), refs.real_refs(self._layout.worktree)
            last.outer_head = list(refs.real_head(self._layout, real))
            with suppress(Busy):
                self._copy_refs(real)
                last.refs = stamps
        merging = []
        with suppress(FileNotFoundError):
            merging = (own / "MERGE_HEAD").read_text().split()
        return Side(last.outer_head[0], last.outer_head[1], merging, staged)

    def _copy_refs(self, real: refs.Refs) -> None:
        ours = {self._last.branch, self._last.outer_head[0]}
        copied, real = self.copied(), {n: value for n, value in real.items() if n not in ours}
        if changes := dict.fromkeys(copied.keys() - real, "") | dict(real.items() - copied.items()):
            self._refs.update(changes, spared={*ours, self._refs.head()})
            replace_file(self._copied_refs, json.dumps(real))
        if self._layout.is_linked:
            self._private.copy("HEAD", self._layout.common / "HEAD")

    def copied(self) -> refs.Refs:
        with suppress(FileNotFoundError):
            return dict(json.loads(self._copied_refs.read_bytes()))
        return {}

    def inner(self) -> Side:
        last, staged = self._last, self._private.stamp(self._name("index"))
        heads = self._private.text(self._name("MERGE_HEAD")).split()
        wandering = last.branch == DETACHED and self.is_away()
        tip = self._refs.value(last.branch) if last.branch and not wandering else ""
        merging = [each for each in heads if OBJECT_ID.fullmatch(each)]
        return Side(last.branch, tip or last.tip, merging, staged)

    def is_away(self) -> bool:
        return self._refs.head() != self._last.branch or self.is_in_long_operation()

    def is_in_long_operation(self) -> bool:
        return any(self._private.has(self._name(each)) for each in LONG_OPERATIONS)

    def under_way_inside(self) -> str:
        """But for a merge, which is carried out whole."""
        for file, name in UNDER_WAY.items():
            if name != "merge" and self._private.has(self._name(file)):
                return name
        return "change of branch" if self._refs.head() not in ("", self._last.branch) else ""

    def stashes_inside(self) -> list[str]:
        automatic = [self._private.text(self._name(each)).strip() for each in AUTOSTASHES]
        listed = [commit for commit, _words in self._refs.log("refs/stash")]
        return [*filter(OBJECT_ID.fullmatch, automatic), *listed]

    def forget_copied(self) -> None:
        self._copied_refs.unlink(missing_ok=True)
