"""The tools of an independent review, in the order in which they open."""

import time
from pathlib import PurePosixPath
from typing import Annotated, Literal, cast

from pydantic import Field, StringConstraints

from orca_web.platform.database import give_back_connection
from review_app.controller.checks import add_check
from review_app.evidence import citations, events
from review_app.evidence.files import Snapshot
from review_app.models import Check, Review
from review_app.rules import decisions, verification
from review_app.rules.errors import ToolError
from review_app.rules.paging import LONGEST_PAGE, USUAL_PAGE, page_of
from review_app.rules.states import CheckState
from review_app.tools.catalog import Arguments, Id, Json, Line, Receipts, Remark, Seq
from review_app.tools.reading import Delivery, Limit, Offset, ReadingTool
from sessions_app.providers.events import Image
from sessions_app.rules.attachments import image_type

PATIENCE = 15  # seconds; well within the shortest of the agents' time-outs for a call
MOST_RUNS, MOST_PROBES = 100, 20
CONTEXT_LINES, LONGEST_EXCERPT = 5, 60
Path = Annotated[str, StringConstraints(max_length=4096)]


class VerifyingTool(ReadingTool):
    @property
    def hears_the_agent(self) -> bool:
        return False


class PlannedCheck(Arguments):
    id: Id
    criterion_id: Id | None
    fact: Line
    method: Literal["read", "run", "visual"]
    expected: Line
    source: Literal["user", "project", "implementation"] = "user"
    basis: Literal["explicit", "derived"] | None = None
    coverage: Remark = ""


class CheckPlan(VerifyingTool):
    name = "task_review_check_plan"
    checks: Annotated[list[PlannedCheck], Field(min_length=1, max_length=verification.MOST_PLANNED)]

    def change(self, review: Review, *, hurried: bool) -> None:
        sources = {each["id"]: each["provenance"]["source"] for each in review.scope["criteria"]}
        added = []
        for check in self.checks:
            source = sources.get(check.criterion_id, check.source)
            stated = check.model_dump() | {"source": source}
            stated["basis"] = decisions.basis_of(source, check.basis)
            if stated not in review.check_plan:  # a repeat after a fault adds nothing
                added.append(cast(verification.Planned, stated))
        if hurried and review.check_plan and added:
            raise _too_late()
        verification.check_plan([*review.check_plan, *added], review.scope["criteria"])
        review.check_plan += added

    def read(self, review: Review, delivery: Delivery) -> Json:
        advice = "Carry these out, then call task_review_observations."
        return {"to_check": [each["id"] for each in unobserved(review)], "next": advice}


class Inspect(VerifyingTool):
    name = "inspect_task_artifact"
    action: Literal["list", "read", "diff", "search", "image"]
    path: Path = "."
    query: Annotated[str, StringConstraints(max_length=1000)] = ""
    purpose: Remark = ""
    offset: Offset = 0
    limit: Limit = LONGEST_PAGE

    def read(self, review: Review, delivery: Delivery) -> Json:
        snapshot = snapshot_of(review)
        path = snapshot.relative(self.path)
        if self.action == "list":
            return dict(page_of(snapshot.listing(path), self.offset, self.limit))
        _require_plan(review)
        if self.action == "search":
            if not self.query:
                raise ToolError("bad_arguments", "A search needs a query.", field="query")
            return dict(
                page_of(events.redacted(snapshot.search(self.query, path)), self.offset, self.limit)
            )
        if self.action == "image":
            content = snapshot.content(path)
            if not image_type(content):
                raise ToolError("not_an_image", "It is no PNG, JPEG, GIF or WebP.", field="path")
            delivery.of_image(Image(image_type(content), content), source="file", path=path)
            return {"path": path}
        if self.action == "diff":
            source, text = "diff", snapshot.diff(path)
        else:
            numbered = (f"{n}\t{line}" for n, line in enumerate(snapshot.lines(path), 1))
            source, text = "file", "\n".join(numbered)
        text = events.redacted(text)
        page = page_of(text, self.offset, self.limit)
        return {"path": path, **delivery.of_page(text, page, source=source, path=path)}


class WriteProbe(VerifyingTool):
    name = "write_review_probe"
    file_name: Annotated[str, Field(alias="name", pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$")]
    content: Annotated[str, StringConstraints(max_length=100_000)]

    def change(self, review: Review, *, hurried: bool) -> None:
        _require_plan(review)
        if len(review.probes | {self.file_name: ""}) > MOST_PROBES:
            raise ToolError("too_many_probes", f"There are {MOST_PROBES}.", "Replace one.")
        review.probes[self.file_name] = self.content

    def read(self, review: Review, delivery: Delivery) -> Json:
        return {"path": f"{verification.PROBES}/{self.file_name}"}


class RunCheck(VerifyingTool):
    name = "run_review_check"
    argv: Annotated[
        list[Annotated[str, Field(max_length=20_000)]], Field(min_length=1, max_length=50)
    ]
    cwd: Path = "."
    timeout_ms: Annotated[int, Field(ge=1)] | None = None
    _number: int = 0

    def change(self, review: Review, *, hurried: bool) -> None:
        _require_plan(review)
        repository, cwd = review.chat.worktree.repository, snapshot_of(review).relative(self.cwd)
        if hurried or review.checks.count() >= MOST_RUNS:
            raise _too_late()
        if not repository.can_run_checks:
            advice = "Read what you can, and mark the rest unverified."
            raise ToolError("cannot_run", repository.host.sandbox_trouble, advice)
        if PurePosixPath(cwd).is_absolute() or ".." in PurePosixPath(cwd).parts:
            raise ToolError("bad_arguments", "It must be a folder of the project.", field="cwd")
        self._number = add_check(review, self.argv, cwd, self.timeout_ms).number

    def read(self, review: Review, delivery: Delivery) -> Json:
        return _result(
            _when_finished(review, self._number), delivery, citations.STREAMS, 0, USUAL_PAGE
        )


class ReadEvidence(VerifyingTool):
    name = "read_review_evidence"
    check_id: Seq
    stream: Literal["stdout", "stderr", "both"] = "both"
    offset: Offset = 0
    limit: Limit = LONGEST_PAGE

    def read(self, review: Review, delivery: Delivery) -> Json:
        _require_plan(review)
        if self.stream == "both" and self.offset:
            raise ToolError("bad_arguments", "An offset needs one stream.", field="stream")
        streams = citations.STREAMS if self.stream == "both" else (self.stream,)
        return _result(
            _when_finished(review, self.check_id), delivery, streams, self.offset, self.limit
        )


class Place(Arguments):
    path: Path
    line: Seq | None = None
    end_line: Seq | None = None

    @property
    def key(self) -> tuple[str, int | None, int | None]:
        return self.path, self.line, self.end_line


class Finding(Arguments):
    id: Id
    status: Literal["satisfied", "failed", "unverified"]
    finding: Remark
    files: Annotated[list[Place], Field(max_length=20)] = []
    check_ids: Annotated[list[Seq], Field(max_length=20)] = []
    limitations: Remark = ""


class Observations(VerifyingTool):
    name = "task_review_observations"
    findings: Annotated[list[Finding], Field(min_length=1, max_length=verification.MOST_PLANNED)]
    receipts: Receipts
    _excerpts: dict[tuple[str, int | None, int | None], Json] = {}

    def prepare(self, review: Review) -> None:
        """Kept with the finding, which so outlasts the snapshot and needs no worker to be shown."""
        snapshot = snapshot_of(review)
        for place in (place for finding in self.findings for place in finding.files):
            place.path = snapshot.relative(place.path)
            self._excerpts[place.key] = _excerpt(snapshot, place)

    def change(self, review: Review, *, hurried: bool) -> None:
        _require_plan(review)
        seen = citations.Seen(review, self.receipts)
        files, checks = seen.files(), seen.checks()
        claimed = [
            verification.Finding(
                id=f.id, status=f.status, paths=[p.path for p in f.files], check_ids=f.check_ids
            )
            for f in self.findings
        ]
        as_image = {path: read.image for path, read in files.items()}
        verification.check_findings(claimed, unobserved(review), as_image, checks)
        for finding in self.findings:
            evidence = citations.check_references(review, finding.check_ids) + [
                {"type": "file", **place.model_dump(), **self._excerpts[place.key]}
                | {"sha256": files[place.path].digest, "snapshot": review.snapshot["tree"]}
                for place in finding.files
            ]
            observed = finding.model_dump(include={"status", "finding", "limitations"})
            review.observations[finding.id] = observed | {"evidence": evidence}

    def read(self, review: Review, delivery: Delivery) -> Json:
        return {
            "frozen": list(review.observations),
            "agents_report": events.redacted(review.scope["report"]),
            "next": "Its journal is open now. Compare, add checks if you need to, and decide.",
        }


TOOLS = (CheckPlan, Inspect, WriteProbe, RunCheck, ReadEvidence, Observations)


def snapshot_of(review: Review) -> Snapshot:
    return Snapshot(review.chat.worktree.path, review.snapshot)


def unobserved(review: Review) -> list[verification.Planned]:
    return [each for each in review.check_plan if each["id"] not in review.observations]


def _require_plan(review: Review) -> None:
    if not review.check_plan:
        message = "Say what you will check before you look at the work."
        raise ToolError("plan_first", message, "Call task_review_check_plan.")


def _too_late() -> ToolError:
    advice = "Record your observations, with unverified for the rest, and decide."
    return ToolError("no_more_checks", "No time or room is left for another check.", advice)


def _when_finished(review: Review, number: int) -> Check:
    deadline = time.monotonic() + PATIENCE
    while (check := review.checks.filter(number=number).first()) and check.unfinished:
        if time.monotonic() > deadline:
            break
        give_back_connection()
        time.sleep(0.05)
    if check is None:
        valid = list(review.checks.values_list("number", flat=True))
        raise ToolError("no_such_check", "There is no such check.", field="check_id", valid=valid)
    return check


def _result(
    check: Check, delivery: Delivery, streams: tuple[str, ...], offset: int, limit: int
) -> Json:
    result: Json = {"check_id": check.number, "state": check.state}
    if check.unfinished:
        return result | {"next": "Call read_review_evidence to wait for it."}
    result |= {"exit_code": check.exit_code, "sandboxed": check.sandboxed}
    if check.state != CheckState.DONE:
        result["cannot_be_cited"] = f"{check.state} {check.remark}".strip()
    for stream in streams:
        text = getattr(check, stream)
        page = page_of(text, offset, limit)
        result[stream] = delivery.of_page(text, page, source=stream, seq=check.number)
    return result


def _excerpt(snapshot: Snapshot, place: Place) -> Json:
    if place.line is None:
        return {}
    lines = snapshot.lines(place.path)
    if place.line > len(lines):
        message = f"{place.path} has {len(lines)} lines."
        raise ToolError("bad_arguments", message, field="line", valid=[1, len(lines)])
    first = max(place.line - CONTEXT_LINES, 1)
    last = min(max(place.end_line or 0, place.line) + CONTEXT_LINES, first + LONGEST_EXCERPT)
    shown = [events.redacted(line)[:500] for line in lines[first - 1 : last]]
    return {"first_line": first, "excerpt": shown}
