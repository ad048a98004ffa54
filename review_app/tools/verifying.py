"""The tools of a review that has a snapshot, in the order in which they open."""

import time
from pathlib import PurePosixPath
from typing import Annotated, Literal, cast

from pydantic import Field, StringConstraints

from orca_web.platform.database import give_back_connection
from review_app.controller.checks import add_check
from review_app.evidence import citations, events
from review_app.evidence.delivery import Delivery
from review_app.models import Check, Review
from review_app.rules import decisions, verification
from review_app.rules.errors import ToolError
from review_app.rules.paging import LONGEST_PAGE, USUAL_PAGE, Page, page_of
from review_app.rules.states import CheckState, Purpose
from review_app.tools.catalog import Arguments, Id, Json, Line, Receipts, Remark, Seq
from review_app.tools.places import Path, Place, snapshot_of
from review_app.tools.reading import Limit, Offset, ReadingTool
from sessions_app.providers.events import Image
from sessions_app.rules.attachments import image_type

PATIENCE = 15  # seconds; well within the shortest of the agents' time-outs for a call
MOST_RUNS, MOST_PROBES = 100, 20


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
    name, read_only = "task_review_check_plan", False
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
            return {"path": path, **self._diffs(snapshot.diffs(path), path, delivery)}
        numbered = (f"{n}\t{line}" for n, line in enumerate(snapshot.lines(path), 1))
        text = events.redacted("\n".join(numbered))
        page = page_of(text, self.offset, self.limit)
        return {"path": path, **delivery.of_page(text, page, source="file", path=path)}

    def _diffs(self, diffs: dict[str, str], asked: str, delivery: Delivery) -> Page:
        """Of several files as one text. Each is noted as far as the page has it."""
        heads = {path: "" if path == asked else f"\ndiff {path}\n" for path in diffs}
        page = page_of(
            "".join(heads[path] + diffs[path] for path in diffs), self.offset, self.limit
        )
        begins = 0
        for path, hunks in diffs.items():
            begins += len(heads[path])
            start, end = (min(max(at - begins, 0), len(hunks)) for at in page["range"])
            if start < end:
                delivery.of_part(hunks, start, end, source="diff", path=path)
            begins += len(hunks)
        return page


class WriteProbe(VerifyingTool):
    name, read_only = "write_review_probe", False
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
    name, read_only = "run_review_check", False
    argv: Annotated[
        list[Annotated[str, Field(max_length=20_000)]], Field(min_length=1, max_length=50)
    ]
    cwd: Path = "."
    timeout_ms: Annotated[int, Field(ge=1)] | None = None
    _number: int = 0

    def change(self, review: Review, *, hurried: bool) -> None:
        _require_plan(review)
        repository, cwd = review.chat.worktree.repository, snapshot_of(review).relative(self.cwd)
        if hurried or review.checks.filter(purpose=Purpose.REVIEWER).count() >= MOST_RUNS:
            raise _too_late()
        if not repository.can_run_checks:
            advice = "Read what you can, and mark the rest unverified."
            raise ToolError("cannot_run", repository.host.sandbox_trouble, advice)
        if PurePosixPath(cwd).is_absolute() or ".." in PurePosixPath(cwd).parts:
            raise ToolError("bad_arguments", "It must be a folder of the project.", field="cwd")
        self._number = add_check(review, self.argv, cwd=cwd, timeout_ms=self.timeout_ms).number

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


class Finding(Arguments):
    id: Id
    status: Literal["satisfied", "failed", "unverified"]
    finding: Remark
    files: Annotated[list[Place], Field(max_length=20)] = []
    check_ids: Annotated[list[Seq], Field(max_length=20)] = []
    limitations: Remark = ""


class Observations(VerifyingTool):
    name, read_only = "task_review_observations", False
    findings: Annotated[list[Finding], Field(min_length=1, max_length=verification.MOST_PLANNED)]
    receipts: Receipts = []

    def prepare(self, review: Review) -> None:
        for place in (place for finding in self.findings for place in finding.files):
            place.look_up(review)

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
                place.reference(review, files) for place in finding.files
            ]
            observed = finding.model_dump(include={"status", "finding", "limitations"})
            review.observations[finding.id] = observed | {"evidence": evidence}

    def read(self, review: Review, delivery: Delivery) -> Json:
        return {
            "frozen": list(review.observations),
            "agents_report": events.redacted(review.scope["report"]),
            "next": "Its journal is open now. Compare, add checks if you need to, and decide.",
        }


LOOKING, RUNNING, FREEZING = (
    (Inspect, ReadEvidence),
    (WriteProbe, RunCheck),
    (CheckPlan, Observations),
)
TOOLS = (*LOOKING, *RUNNING, *FREEZING)


def unobserved(review: Review) -> list[verification.Planned]:
    return [each for each in review.check_plan if each["id"] not in review.observations]


def _require_plan(review: Review) -> None:
    if review.freezes and not review.check_plan:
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
    if check.state != CheckState.DONE and check.purpose == Purpose.REVIEWER:
        result["cannot_be_cited"] = f"{check.state} {check.remark}".strip()
    for stream in streams:
        text = getattr(check, stream)
        page = page_of(text, offset, limit)
        result[stream] = delivery.of_page(text, page, source=stream, seq=check.number)
    return result
