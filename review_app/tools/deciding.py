"""The reviewer's decision, whose fields depend on what it judges."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import Field

from review_app.evidence import citations
from review_app.evidence.citations import Seen
from review_app.models import Review
from review_app.rules import decisions
from review_app.rules.errors import ToolError
from review_app.rules.states import ReviewKind, ReviewMove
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

    def as_outcome(self, review: Review) -> decisions.Outcome:
        """What the plan says of a criterion stands, whatever the reviewer calls it."""
        stated = self.model_dump()
        for criterion in review.scope["criteria"]:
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

    def outcomes(self, review: Review) -> list[decisions.Outcome]:
        return []

    def record_outcomes(self, review: Review, seen: Seen) -> None:
        outcomes, criteria = self.outcomes(review), review.scope["criteria"]
        read = seen.events(), seen.checks()
        decisions.check(review.kind, self.verdict, self.evidence_seqs, outcomes, criteria, *read)
        for outcome in map(asdict, outcomes):
            evidence = seen.references(outcome.pop("evidence_seqs"))
            evidence += citations.check_references(review, outcome.pop("check_ids"))
            review.outcomes.create(**outcome, evidence=evidence)

    def submit(self, review: Review) -> None:
        check = review.repository_check
        if (
            self.verdict == "pass"
            and review.kind != ReviewKind.NODE
            and check
            and not check.succeeded
        ):
            message = f"The repository's check (check {check.number}) did not succeed."
            raise ToolError("check_failed", message, "No pass is possible. Decide on revise.")
        seen = Seen(review, self.receipts)
        self.record_outcomes(review, seen)
        review.verdict, review.finding = self.verdict, self.finding
        review.evidence = seen.references(self.evidence_seqs)
        review.details = self.model_dump(exclude={*Decision.model_fields, "requirements"})
        review.move(ReviewMove.SUBMIT)
        review.due_at = timezone.now() + LAST_WORD
        review.note("review_submitted", review.kind)

    @classmethod
    def example_for(cls, review: Review) -> Json:
        """It has this review's own ids, and claims nothing that would pass if it were copied."""
        receipts = citations.latest_receipt(review)
        read = sorted(Seen(review, receipts).events())[-2:] or review.scope["bound"][:1]
        return cls.example() | {"evidence_seqs": read, "receipts": receipts}


class PlanningDecision(Decision):
    facts: Lines
    unknowns: Lines
    next_action: Line
    progress: bool

    @classmethod
    def example_for(cls, review: Review) -> Json:
        more = {"facts": ["…"], "unknowns": ["…"], "next_action": "…", "progress": False}
        return super().example_for(review) | more


class Judgement(Decision):
    requirements: Annotated[list[Requirement], Field(min_length=1, max_length=100)]

    def outcomes(self, review: Review) -> list[decisions.Outcome]:
        return [each.as_outcome(review) for each in self.requirements]

    @classmethod
    def example_for(cls, review: Review) -> Json:
        example = super().example_for(review)
        unproved = {
            "status": "unverified",
            "evidence_seqs": example["evidence_seqs"],
            "finding": "…",
        }
        outcomes = [{"criterion_id": each["id"], **unproved} for each in review.scope["criteria"]]
        return example | {"requirements": outcomes}


class PlanDecision(Judgement):
    required_capabilities: list[Literal["read", "run", "visual"]] = []
    programs: Lines = []


class Verification(Decision):
    """Its outcomes are its frozen observations."""

    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []
    receipts: Receipts = []

    def record_outcomes(self, review: Review, seen: Seen) -> None:
        left = [each["id"] for each in unobserved(review)]
        if left or not review.check_plan:
            advice = "Call task_review_check_plan, and then task_review_observations."
            raise ToolError(
                "observe_first", "Not every check has a finding.", advice, unobserved=left
            )
        outcomes = [
            review.outcomes.create(
                requirement=each["fact"],
                **{name: each[name] for name in PLANNED_FIELDS},
                **review.observations[each["id"]],
            )
            for each in review.check_plan
        ]
        blocking = [
            o.requirement for o in outcomes if o.basis == "explicit" and o.status != "satisfied"
        ]
        if self.verdict == "pass" and (blocking or all(o.status != "satisfied" for o in outcomes)):
            message = "A pass needs every explicit check satisfied, and at least one."
            raise ToolError("decision_invalid", message, "Decide on revise.", unsatisfied=blocking)
        # What the agent did is only context here, but it must have been read all the same.
        decisions.check(
            ReviewKind.PROGRESS, self.verdict, self.evidence_seqs, [], [], seen.events(), {}
        )

    @classmethod
    def example_for(cls, review: Review) -> Json:
        return cls.example() | {"evidence_seqs": [], "receipts": []}


def decision_for(review: Review) -> type[Decision]:
    return Verification if review.independent else DECISIONS[review.kind]


DECISIONS: dict[str, type[Decision]] = {
    ReviewKind.PLANNING: PlanningDecision,
    ReviewKind.PLAN: PlanDecision,
    ReviewKind.PROGRESS: Decision,
    ReviewKind.NODE: Judgement,
    ReviewKind.FINAL: Judgement,
}
