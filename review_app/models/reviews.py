import shlex
import uuid
from datetime import timedelta
from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from orca_web.platform.review_settings import Settings
from review_app.models.tasks import Supervised, Task
from review_app.rules.faults import FaultKind, Response
from review_app.rules.states import (
    OBSERVATIONS,
    OPEN,
    UNFINISHED,
    Cause,
    CheckState,
    ReviewKind,
    ReviewMove,
    ReviewState,
    Verdict,
)
from sessions_app.models import Chat, Item, Message
from sessions_app.models.choices import choices, one_of

FORMAT = 1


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
    chat = models.ForeignKey(Chat, models.PROTECT, related_name="reviews")
    task = models.ForeignKey(Task, models.PROTECT, null=True, blank=True, related_name="reviews")
    card = models.OneToOneField(Item, models.PROTECT, related_name="review")
    kind = models.CharField(max_length=10, choices=choices(ReviewKind))
    state = models.CharField(max_length=10, choices=choices(ReviewState), default="queued")
    created_at = models.DateTimeField(default=timezone.now)

    scope = models.JSONField()
    permit = models.JSONField(null=True, blank=True)
    policy = models.JSONField(help_text="The settings when it was made.")
    independent = models.BooleanField(default=False)
    check_command = models.TextField(blank=True, help_text="The repository's, when it was made.")
    snapshot = models.JSONField(default=dict)
    check_plan = models.JSONField(default=list)
    observations = models.JSONField(default=dict, help_text="By planned check. Never changed.")
    probes = models.JSONField(default=dict)
    agent = models.CharField(max_length=64)
    options = models.JSONField(default=dict)
    reviewer = models.OneToOneField(
        Chat, models.PROTECT, null=True, blank=True, related_name="review"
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
    def pins_files(self) -> bool:
        return self.independent or bool(self.check_command)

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
            "task_review_check_plan": self.independent and not self.check_plan,
            "task_review_observations": self.independent and unobserved,
            "task_review_decision": True,
        }
        return ", then ".join(name for name, is_left in steps.items() if is_left)

    @property
    def repository_check(self) -> "Check | None":
        return self.checks.filter(of_repository=True).last()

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
    review = models.ForeignKey(Review, models.PROTECT, related_name="attempts", db_index=False)
    number = models.IntegerField()
    cause = models.CharField(max_length=8, choices=choices(Cause))
    started_at = models.DateTimeField()
    deadline_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    prompt = models.ForeignKey(Message, models.PROTECT, related_name="+", help_text="The latest.")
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
    review = models.ForeignKey(Review, models.PROTECT, related_name="faults")
    attempt = models.ForeignKey(
        Attempt, models.PROTECT, null=True, blank=True, related_name="faults"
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
    review = models.ForeignKey(Review, models.PROTECT, related_name="outcomes")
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


class CheckManager(models.Manager["Check"]):
    def get_queryset(self) -> models.QuerySet["Check"]:
        return super().get_queryset().defer("stdout", "stderr", "probes")


class Check(models.Model):
    """One run of a command on a review's snapshot."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="checks", db_index=False)
    number = models.IntegerField()
    of_repository = models.BooleanField(default=False, help_text="The user's, not the reviewer's.")
    argv = models.JSONField()
    cwd = models.TextField(default=".")
    timeout_ms = models.IntegerField()
    probes = models.JSONField(default=dict, help_text="As they were when it was asked for.")
    state = models.CharField(max_length=10, choices=choices(CheckState), default="queued")
    sandboxed = models.BooleanField(default=True)
    exit_code = models.IntegerField(null=True, blank=True)
    remark = models.TextField(blank=True, help_text="What it altered, or why it could not run.")
    tail = models.TextField(blank=True, help_text="The end of its output, for its card.")
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)
    stdout = models.TextField(blank=True)
    stderr = models.TextField(blank=True)

    objects = CheckManager()

    class Meta:
        ordering = ["review", "number"]
        constraints = [
            one_of("state", CheckState, "check_state_is_known"),
            models.UniqueConstraint(fields=["review", "number"], name="checks_have_one_order"),
            models.UniqueConstraint(
                fields=["review"], condition=Q(state="running"), name="one_running_check"
            ),
        ]

    def __str__(self) -> str:
        return (
            "; ".join(self.argv[-1].splitlines()) if self.of_repository else shlex.join(self.argv)
        )

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def succeeded(self) -> bool:
        return self.state == CheckState.DONE and self.exit_code == 0
