"""The reviewer's decision, whose fields depend on what it judges."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import Field

from review_app.controller.proving import check_forbids_a_pass, runs_proving
from review_app.evidence import citations
from review_app.evidence.citations import Seen
from review_app.models import Review
from review_app.rules import decisions
from review_app.rules.errors import ToolError
from review_app.rules.states import ReviewKind, ReviewMove
from review_app.tools.catalog import Arguments, Id, Json, Line, Prose, Receipts, Remark, Seq, Tool
from review_app.tools.places import Place
from review_app.tools.verifying import unobserved

PLANNED_FIELDS = ("criterion_id", "source", "basis", "method", "coverage")
LAST_WORD = timedelta(seconds=15)  # for the reviewer to end its turn in
Lines = Annotated[list[Line], Field(max_length=20)]


class Requirement(Arguments):
    criterion_id: Id | None = None
    status: Literal["satisfied", "failed", "unverified"]
    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []
    check_ids: Annotated[list[Seq], Field(max_length=20)] = []
    files: Annotated[list[Place], Field(max_length=20)] = []
    finding: Remark = ""
    requirement: Remark = ""
    source: Literal["user", "project", "implementation"] = "user"
    basis: Literal["explicit", "derived"] | None = None
    method: Literal["log", "visual"] = "log"
    coverage: Remark = ""
    limitations: Remark = ""

    def as_outcome(self, review: Review) -> decisions.Outcome:
        """What the plan says of a criterion stands, and so do Orca's runs, cited or not."""
        stated = self.model_dump(exclude={"files"})
        stated["paths"] = [each.path for each in self.files]
        for criterion in review.scope["criteria"]:
            if criterion["id"] == self.criterion_id:
                stated["requirement"] = criterion["text"]
                stated["source"] = criterion["provenance"]["source"]
                if (self.status, criterion["evidence_kind"]) == ("satisfied", "runtime"):
                    stated["check_ids"] = sorted(
                        {*self.check_ids, *runs_proving(review, criterion)}
                    )
        if self.criterion_id is None and not self.requirement:
            message = "An outcome with no criterion_id must state its requirement."
            raise ToolError("decision_invalid", message, field="requirement")
        if self.method == "log" and (stated["check_ids"] or self.files):
            stated["method"] = "run" if stated["check_ids"] else "read"
        stated["basis"] = decisions.basis_of(stated["source"], self.basis)
        return decisions.Outcome(**stated)


class Decision(Tool):
    name, ends_turn = "task_review_decision", True
    verdict: Literal["pass", "revise", "needs_user"]
    finding: Prose
    evidence_seqs: Annotated[list[Seq], Field(min_length=1, max_length=100)]
    receipts: Receipts = []

    def judged(self) -> list[Requirement]:
        return []

    def prepare(self, review: Review) -> None:
        """What is too slow to do under the lock."""
        for place in (place for each in self.judged() for place in each.files):
            place.look_up(review)

    def record_outcomes(self, review: Review, seen: Seen) -> None:
        outcomes = [each.as_outcome(review) for each in self.judged()]
        criteria, files = review.scope["criteria"], seen.files()
        read = seen.events(), seen.checks(), {path: each.image for path, each in files.items()}
        decisions.check(review.kind, self.verdict, self.evidence_seqs, outcomes, criteria, *read)
        for judged, outcome in zip(self.judged(), map(asdict, outcomes), strict=True):
            del outcome["paths"]
            evidence = seen.references(outcome.pop("evidence_seqs"))
            evidence += citations.check_references(review, outcome.pop("check_ids"))
            evidence += [place.reference(review, files) for place in judged.files]
            review.outcomes.create(**outcome, evidence=evidence)

    def submit(self, review: Review) -> None:
        if self.verdict == "pass" and check_forbids_a_pass(review):
            message = "The repository's check did not succeed."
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
    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []
    requirements: Annotated[list[Requirement], Field(min_length=1, max_length=100)]

    def judged(self) -> list[Requirement]:
        return self.requirements

    @classmethod
    def example_for(cls, review: Review) -> Json:
        example = super().example_for(review)
        unproved = {
            "status": "unverified",
            "evidence_seqs": example["evidence_seqs"],
            "finding": "…",
        }
        outcomes = [{"criterion_id": each["id"], **unproved} for each in review.scope["criteria"]]
        return example | {"requirements": outcomes or [{"requirement": "…", **unproved}]}


class PlanDecision(Judgement):
    required_capabilities: list[Literal["read", "run", "visual"]] = []
    programs: Lines = []


class Verification(Decision):
    """Its outcomes are its frozen observations."""

    evidence_seqs: Annotated[list[Seq], Field(max_length=100)] = []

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
            ReviewKind.PROGRESS, self.verdict, self.evidence_seqs, [], [], seen.events(), {}, {}
        )

    @classmethod
    def example_for(cls, review: Review) -> Json:
        return cls.example() | {"evidence_seqs": [], "receipts": []}


def decision_for(review: Review) -> type[Decision]:
    return Verification if review.freezes else DECISIONS[review.kind]


DECISIONS: dict[str, type[Decision]] = {
    ReviewKind.PLANNING: PlanningDecision,
    ReviewKind.PLAN: PlanDecision,
    ReviewKind.PROGRESS: Decision,
    ReviewKind.NODE: Judgement,
    ReviewKind.FINAL: Judgement,
    ReviewKind.CHANGE: Judgement,
}
