import uuid
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from orca_web.platform.review_settings import Settings
from review_app.models.tasks import Supervised, Task
from review_app.rules.faults import FaultKind, Response
from review_app.rules.states import (
    DECIDING,
    OBSERVATIONS,
    OF_WORK,
    OPEN,
    Cause,
    CheckState,
    Proof,
    Purpose,
    ReviewKind,
    ReviewMove,
    ReviewState,
    Verdict,
)
from sessions_app.models import Chat, Item, Message
from sessions_app.models.choices import choices, one_of

if TYPE_CHECKING:
    from review_app.models.checks import Check

FORMAT = 2
PASSED = (ReviewState.APPLIED, Verdict.PASS)


class ReviewQuerySet(models.QuerySet["Review"]):
    def under_way_alone(self) -> Self:
        """Those without a task that are open and not paused."""
        return self.filter(task=None, state__in=OPEN, pause_reason="")


class Review(Supervised):
    """One review. It keeps its card and its reviewer chat through every attempt.

    One that was asked for with /review has no task, and is paused and assigned by itself.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    format = models.IntegerField(default=FORMAT)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="reviews")
    task = models.ForeignKey(Task, models.CASCADE, null=True, blank=True, related_name="reviews")
    card = models.OneToOneField(Item, models.RESTRICT, related_name="review")
    kind = models.CharField(max_length=10, choices=choices(ReviewKind))
    state = models.CharField(max_length=10, choices=choices(ReviewState), default="queued")
    created_at = models.DateTimeField(default=timezone.now)

    scope = models.JSONField()
    permit = models.JSONField(null=True, blank=True)
    policy = models.JSONField(help_text="The settings when it was made.")
    independent = models.BooleanField(default=False)
    check_command = models.TextField(blank=True, help_text="The repository's, when it was made.")
    check_waived = models.BooleanField(default=False)
    snapshot = models.JSONField(default=dict)
    survey = models.JSONField(default=dict, help_text="How the snapshot differs from earlier ones.")
    can_run = models.BooleanField(default=False, help_text="Commands, on the snapshot.")
    files_identity = models.TextField(blank=True, help_text="Of the files that it judges.")
    files_changed_at = models.DateTimeField(null=True, blank=True, help_text="The last time.")
    files_in_doubt = models.BooleanField(default=False, help_text="It has lain still since then.")
    check_plan = models.JSONField(default=list)
    observations = models.JSONField(default=dict, help_text="By planned check. Never changed.")
    probes = models.JSONField(default=dict)
    agent = models.CharField(max_length=64)
    options = models.JSONField(default=dict)
    reviewer = models.OneToOneField(
        Chat, models.RESTRICT, null=True, blank=True, related_name="review"
    )
    seen_reviewer_revision = models.BigIntegerField(default=0)

    next_cause = models.CharField(max_length=8, choices=choices(Cause), default=Cause.FIRST.value)
    retries = models.IntegerField(default=0, help_text="Automatic ones.")
    corrections = models.IntegerField(default=0)
    resubmissions = models.IntegerField(default=0, help_text="Earlier reviews of the same thing.")

    verdict = models.CharField(max_length=10, choices=choices(Verdict), blank=True)
    finding = models.TextField(blank=True)
    evidence = models.JSONField(default=list)
    details = models.JSONField(default=dict, help_text="The rest of the decision.")
    skipped = models.BooleanField(default=False, help_text="The user went on without a pass.")

    objects = ReviewQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", ReviewState, "review_state_is_known"),
            models.UniqueConstraint(
                fields=["task"], condition=Q(state__in=OPEN), name="one_open_review"
            ),
            models.UniqueConstraint(
                fields=["chat"],
                condition=Q(state__in=OPEN, task=None),
                name="one_open_change_review",
            ),
            models.CheckConstraint(
                condition=~Q(state__in=["submitted", "applied"], verdict=""),
                name="decision_has_a_verdict",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} review"

    @cached_property
    def settings(self) -> Settings:
        return Settings(**self.policy)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def owner(self) -> Supervised:
        return self.task or self

    @property
    def would_complete(self) -> bool:
        return (self.kind, self.verdict) == (ReviewKind.FINAL, Verdict.PASS)

    @property
    def observes(self) -> bool:
        return self.kind in OBSERVATIONS

    @property
    def must_run(self) -> bool:
        """The user has asked for runs, so it may not go on without."""
        return self.independent or bool(self.check_command)

    @property
    def pins_files(self) -> bool:
        return self.must_run or (self.kind in OF_WORK and self.chat.worktree.repository.is_git)

    @property
    def freezes(self) -> bool:
        """Its reviewer's own findings come before the agent's report. A /review has none."""
        return self.independent and self.kind != ReviewKind.CHANGE

    @property
    def is_orcas_own(self) -> bool:
        """Orca sent the work back, and called no model."""
        return bool(self.verdict) and self.reviewer_id is None

    @property
    def is_outdated(self) -> bool:
        now = self.chat.worktree.files_identity
        return bool(self.files_identity and now and now != self.files_identity)

    @property
    def proof(self) -> Proof | None:
        """None unless it has passed some work."""
        if self.kind not in OF_WORK or (self.state, self.verdict) != PASSED:
            return None
        runs = [each for each in self.checks.all() if each.state != CheckState.CANCELLED]
        deciding = [each for each in runs if each.purpose in DECIDING]
        if not all(each.succeeded for each in deciding):
            return Proof.CHECK_WAIVED if self.check_waived else Proof.CHECK_FAILED
        satisfied = (each for each in self.outcomes.all() if each.status == "satisfied")
        if not (deciding or any("check" in e for each in satisfied for e in each.evidence)):
            return Proof.NOT_RUN
        changed = self.fails_old_tests or self.survey.get("approved_changes")
        return Proof.TESTS_CHANGED if changed else Proof.CHECKS_PASSED

    @property
    def fails_old_tests(self) -> bool:
        run = self.last_run(Purpose.OLD_TESTS)
        return run is not None and run.failed

    @property
    def fails_on_base_too(self) -> bool:
        runs = map(self.last_run, (Purpose.CHECK, Purpose.BASE))
        return all(run and run.failed for run in runs)

    @property
    def time_allowed(self) -> timedelta:
        settings = self.settings
        allowed = (
            settings.independent_deadline_ms if self.independent else settings.review_deadline_ms
        )
        return timedelta(milliseconds=allowed)

    @property
    def calls_left(self) -> str:
        """What its reviewer must still call, in order."""
        unobserved = len(self.observations) < len(self.check_plan) or not self.check_plan
        steps = {
            "task_review_check_plan": self.freezes and not self.check_plan,
            "task_review_observations": self.freezes and unobserved,
            "task_review_decision": True,
        }
        return ", then ".join(name for name, is_left in steps.items() if is_left)

    @property
    def repository_check(self) -> "Check | None":
        return self.last_run(Purpose.CHECK)

    def last_run(self, purpose: Purpose) -> "Check | None":
        return next((c for c in list(self.checks.all())[::-1] if c.purpose == purpose), None)

    @property
    def node_title(self) -> str:
        titles = {node["id"]: node["title"] for node in self.scope["nodes"]}
        return str(titles.get(self.scope["node_id"], ""))

    def move(self, how: ReviewMove) -> None:
        self.state, self.due_at = how.after(self.state), None

    def note(self, what: str, detail: str = "") -> None:
        if self.task:
            self.task.note(what, detail)

    def fits(self, task: Task) -> bool:
        """Whether the task still is what this review was asked about."""
        scope = self.scope
        attempts = {node["id"]: node["attempt"] for node in task.nodes}
        return bool(
            not task.finished
            and task.review_id == self.id
            and scope["requirements_version"] == task.requirements_version
            and scope["plan_version"] == task.plan_version
            and scope["attempt"] == attempts.get(scope["node_id"])
        )

    def last_attempt(self) -> "Attempt":
        return self.attempts.latest("number")


class Attempt(models.Model):
    review = models.ForeignKey(Review, models.CASCADE, related_name="attempts", db_index=False)
    number = models.IntegerField()
    cause = models.CharField(max_length=8, choices=choices(Cause))
    started_at = models.DateTimeField()
    deadline_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    prompt = models.ForeignKey(Message, models.RESTRICT, related_name="+", help_text="The latest.")
    from_seq = models.IntegerField(help_text="Where it begins in the reviewer's journal.")
    supplements = models.IntegerField(default=0)
    failed_read = models.JSONField(default=dict, help_text="The turn's last call, if it was one.")
    refusal = models.TextField(blank=True, help_text="Of the turn's last decision.")
    refused = models.JSONField(default=dict, help_text="How often, by each decision's hash.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["review", "number"], name="attempts_have_one_order"),
            models.UniqueConstraint(
                fields=["review"], condition=Q(ended_at=None), name="one_running_attempt"
            ),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number}"


class Fault(models.Model):
    review = models.ForeignKey(Review, models.CASCADE, related_name="faults")
    attempt = models.ForeignKey(
        Attempt, models.RESTRICT, null=True, blank=True, related_name="faults"
    )
    kind = models.CharField(max_length=24, choices=choices(FaultKind))
    message = models.TextField(blank=True)
    response = models.CharField(max_length=12, choices=choices(Response))
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.kind


class Read(models.Model):
    """A part of an event, a file or a check's output, that our tools gave to a reviewer."""

    review = models.ForeignKey(Review, models.CASCADE, related_name="reads")
    source = models.CharField(
        max_length=8, default="event", help_text="Or file, diff, or a stream."
    )
    seq = models.IntegerField(default=0, help_text="The event's, or the check's number.")
    path = models.TextField(blank=True)
    start = models.IntegerField()
    end = models.IntegerField()
    total = models.IntegerField()
    image = models.BooleanField(default=False)
    digest = models.CharField(max_length=64, help_text="SHA-256 of the whole text or image.")
    receipt = models.CharField(max_length=16, help_text="Found again in the reviewer's journal.")
    conversation_id = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.seq}[{self.start}:{self.end}]"


class Outcome(models.Model):
    review = models.ForeignKey(Review, models.CASCADE, related_name="outcomes")
    requirement = models.TextField()
    criterion_id = models.TextField(null=True, blank=True)  # noqa: DJ001 (the plan left it out)
    source = models.CharField(max_length=16)
    basis = models.CharField(max_length=8)
    method = models.CharField(max_length=8)
    status = models.CharField(max_length=10)
    finding = models.TextField(blank=True)
    coverage = models.TextField(blank=True)
    limitations = models.TextField(blank=True)
    evidence = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.requirement
