"""The reviewer's decision, whose fields depend on what it judges."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import Field

from review_app.controller.changes import note
from review_app.evidence import citations
from review_app.evidence.citations import Seen
from review_app.models import Job
from review_app.rules import decisions
from review_app.rules.errors import ToolError
from review_app.rules.states import JobState, Kind
from review_app.tools.catalog import Arguments, Id, Json, Line, Prose, Receipts, Remark, Seq, Tool
from review_app.tools.verifying import unobserved

PLANNED_FIELDS = ("criterion_id", "source", "basis", "method", "coverage")
LAST_WORD = timedelta(seconds=15)  # for the reviewer to end its turn in
Lines = Annotated[list[Line], Field(max_length=20)]


class Requirement(Arguments):
    criterion_id: Id | None
    status: Literal["satisfied", "failed", "unverified"]
    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []
    check_ids: Annotated[list[Seq], Field(max_length=1)] = []
    finding: Remark = ""
    requirement: Remark = ""
    source: Literal["user", "project", "implementation"] = "user"
    basis: Literal["explicit", "derived"] | None = None
    method: Literal["log", "visual"] = "log"
    coverage: Remark = ""
    limitations: Remark = ""

    def as_outcome(self, job: Job) -> decisions.Outcome:
        """What the plan says of a criterion stands, whatever the reviewer calls it."""
        stated = self.model_dump()
        for criterion in job.scope["criteria"]:
            if criterion["id"] == self.criterion_id:
                stated["requirement"] = criterion["text"]
                stated["source"] = criterion["provenance"]["source"]
        if self.criterion_id is None and not self.requirement:
            message = "An outcome with no criterion_id must state its requirement."
            raise ToolError("decision_invalid", message, field="requirement")
        stated["basis"] = decisions.basis_of(stated["source"], self.basis)
        return decisions.Outcome(**stated)


class Decision(Tool):
    name = "task_review_decision"
    verdict: Literal["pass", "revise", "needs_user"]
    finding: Prose
    evidence_seqs: Annotated[list[Seq], Field(min_length=1, max_length=100)]
    receipts: Receipts

    def outcomes(self, job: Job) -> list[decisions.Outcome]:
        return []

    def record_outcomes(self, job: Job, seen: Seen) -> None:
        outcomes, criteria = self.outcomes(job), job.scope["criteria"]
        read = seen.events(), seen.checks()
        decisions.check(job.kind, self.verdict, self.evidence_seqs, outcomes, criteria, *read)
        for outcome in map(asdict, outcomes):
            evidence = seen.references(outcome.pop("evidence_seqs"))
            evidence += citations.check_references(job, outcome.pop("check_ids"))
            job.outcomes.create(**outcome, evidence=evidence)

    def submit(self, job: Job) -> None:
        check = job.repository_check
        if self.verdict == "pass" and job.kind != Kind.NODE and check and not check.succeeded:
            message = f"The repository's check (check {check.number}) did not succeed."
            raise ToolError("check_failed", message, "No pass is possible. Decide on revise.")
        seen = Seen(job, self.receipts)
        self.record_outcomes(job, seen)
        job.verdict, job.finding = self.verdict, self.finding
        job.evidence = seen.references(self.evidence_seqs)
        job.details = self.model_dump(exclude={*Decision.model_fields, "requirements"})
        job.become(JobState.SUBMITTED)
        job.due_at = timezone.now() + LAST_WORD
        note(job.task, "review_submitted", job.kind)

    @classmethod
    def example_for(cls, job: Job) -> Json:
        """It has this job's own ids, and claims nothing that would pass if it were copied."""
        receipts = citations.latest_receipt(job)
        read = sorted(Seen(job, receipts).events())[-2:] or job.scope["bound"][:1]
        return cls.example() | {"evidence_seqs": read, "receipts": receipts}


class PlanningDecision(Decision):
    facts: Lines
    unknowns: Lines
    next_action: Line
    progress: bool

    @classmethod
    def example_for(cls, job: Job) -> Json:
        more = {"facts": ["…"], "unknowns": ["…"], "next_action": "…", "progress": False}
        return super().example_for(job) | more


class Judgement(Decision):
    requirements: Annotated[list[Requirement], Field(min_length=1, max_length=100)]

    def outcomes(self, job: Job) -> list[decisions.Outcome]:
        return [each.as_outcome(job) for each in self.requirements]

    @classmethod
    def example_for(cls, job: Job) -> Json:
        example = super().example_for(job)
        unproved = {
            "status": "unverified",
            "evidence_seqs": example["evidence_seqs"],
            "finding": "…",
        }
        outcomes = [{"criterion_id": each["id"], **unproved} for each in job.scope["criteria"]]
        return example | {"requirements": outcomes}


class PlanDecision(Judgement):
    required_capabilities: list[Literal["read", "run", "visual"]] = []
    programs: Lines = []


class Verification(Decision):
    """Its outcomes are its frozen observations."""

    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []
    receipts: Receipts = []

    def record_outcomes(self, job: Job, seen: Seen) -> None:
        left = [each["id"] for each in unobserved(job)]
        if left or not job.check_plan:
            advice = "Call task_review_check_plan, and then task_review_observations."
            raise ToolError(
                "observe_first", "Not every check has a finding.", advice, unobserved=left
            )
        outcomes = [
            job.outcomes.create(
                requirement=each["fact"],
                **{name: each[name] for name in PLANNED_FIELDS},
                **job.observations[each["id"]],
            )
            for each in job.check_plan
        ]
        blocking = [
            o.requirement for o in outcomes if o.basis == "explicit" and o.status != "satisfied"
        ]
        if self.verdict == "pass" and (blocking or all(o.status != "satisfied" for o in outcomes)):
            message = "A pass needs every explicit check satisfied, and at least one."
            raise ToolError("decision_invalid", message, "Decide on revise.", unsatisfied=blocking)
        # What the agent did is only context here, but it must have been read all the same.
        decisions.check(Kind.PROGRESS, self.verdict, self.evidence_seqs, [], [], seen.events(), {})

    @classmethod
    def example_for(cls, job: Job) -> Json:
        return cls.example() | {"evidence_seqs": [], "receipts": []}


def decision_for(job: Job) -> type[Decision]:
    return Verification if job.independent else DECISIONS[job.kind]


DECISIONS: dict[str, type[Decision]] = {
    Kind.PLANNING: PlanningDecision,
    Kind.PLAN: PlanDecision,
    Kind.PROGRESS: Decision,
    Kind.NODE: Judgement,
    Kind.FINAL: Judgement,
}
