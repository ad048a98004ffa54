"""Citing a file of the snapshot, or some of its lines."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import StringConstraints

from review_app.evidence import events
from review_app.evidence.files import Snapshot
from review_app.models import Read, Review
from review_app.rules.errors import ToolError
from review_app.tools.catalog import Arguments, Json, Seq

CONTEXT_LINES, LONGEST_EXCERPT = 5, 60

Path = Annotated[str, StringConstraints(max_length=4096)]


class Place(Arguments):
    path: Path
    line: Seq | None = None
    end_line: Seq | None = None
    _excerpt: Json = {}

    def look_up(self, review: Review) -> None:
        """Its lines are kept with the finding, so it outlasts the snapshot and needs no worker."""
        snapshot = snapshot_of(review)
        self.path = snapshot.relative(self.path)
        if self.line is None:
            return
        lines = snapshot.lines(self.path)
        if self.line > len(lines):
            message = f"{self.path} has {len(lines)} lines."
            raise ToolError("bad_arguments", message, field="line", valid=[1, len(lines)])
        first = max(self.line - CONTEXT_LINES, 1)
        last = min(max(self.end_line or 0, self.line) + CONTEXT_LINES, first + LONGEST_EXCERPT)
        shown = [events.redacted(line)[:500] for line in lines[first - 1 : last]]
        self._excerpt = {"first_line": first, "excerpt": shown}

    def reference(self, review: Review, read: Mapping[str, Read]) -> Json:
        seen = {"sha256": read[self.path].digest, "snapshot": review.snapshot["tree"]}
        return {"type": "file", **self.model_dump(), **self._excerpt, **seen}


def snapshot_of(review: Review) -> Snapshot:
    if not review.snapshot:
        raise ToolError("bad_arguments", "This review has no files.", "Cite events.", field="files")
    return Snapshot(review.chat.worktree.path, review.snapshot, review.survey["since"])
