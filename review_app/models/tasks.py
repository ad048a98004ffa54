import uuid
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from orca_web.platform.review_settings import Settings
from review_app.models.settings import settings_of
from review_app.rules.states import FINISHED, Pause, Phase, ReviewState, TaskMove
from sessions_app.models import Chat, Worker
from sessions_app.models.choices import choices, one_of
from sessions_app.rules.messages import title_from

if TYPE_CHECKING:
    from review_app.models.reviews import Review


class Supervised(models.Model):
    """What the controller sees through: a task, or a review that belongs to none."""

    pause_reason = models.CharField(max_length=16, choices=choices(Pause), blank=True)
    seen_revision = models.BigIntegerField(default=0, help_text="The chat's, when last reconciled.")
    due_at = models.DateTimeField(null=True, blank=True, help_text="When its present wait ends.")
    worker = models.ForeignKey(Worker, models.RESTRICT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True

    @property
    def assigned_worker(self) -> uuid.UUID | None:
        """None if any worker may take it on. One that was drained has cut nothing short."""
        drained = self.worker and self.worker.draining and self.worker.stopped_at
        return None if drained else self.worker_id


class Task(Supervised):
    """Changed only inside a change of its chat, whose lock guards it and its reviews."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="tasks")
    number = models.IntegerField(help_text="Its place among the chat's tasks.")
    created_at = models.DateTimeField(default=timezone.now)
    revision = models.IntegerField(default=0)

    objective = models.TextField()
    first_seq = models.IntegerField()
    request_seq = models.IntegerField(help_text="Of the user's message that states the objective.")
    requirements_version = models.IntegerField(default=1)

    phase = models.CharField(max_length=20, choices=choices(Phase), default=Phase.PLANNING.value)
    stage = models.CharField(
        max_length=20, default=Phase.PLANNING.value, help_text="Its phase, but for pause or review."
    )
    review = models.OneToOneField(
        "Review", models.RESTRICT, null=True, blank=True, related_name="+", help_text="The latest."
    )

    plan_version = models.IntegerField(default=0)
    criteria = models.JSONField(default=list)
    nodes = models.JSONField(default=list)
    changes_tests = models.JSONField(default=list, help_text="The files that the plan names.")
    plan_accepted_at = models.DateTimeField(null=True, blank=True)
    approved = models.BooleanField(default=False, help_text="A plan for these requirements was.")
    lands = models.BooleanField(default=False, help_text="Its work, once it is complete.")
    auto_approve = models.BooleanField(default=False)
    capabilities = models.JSONField(default=list, help_text="What checking its result takes.")
    reviewer_sees = models.BooleanField(default=True, help_text="The plan's took images.")
    repair = models.JSONField(default=dict, help_text="What the agent proposes to reopen.")

    named_commands = models.JSONField(default=list, help_text="That prove its runtime criteria.")
    approved_tests = models.JSONField(
        default=dict, help_text="By path, the blob that a user approved, or nothing for any."
    )
    waived_check = models.TextField(blank=True, help_text="The command that may fail.")
    blocker = models.TextField(blank=True, help_text="What the agent says is in its way.")
    facts = models.JSONField(default=list, help_text="What planning reviews have established.")
    unknowns = models.JSONField(default=list)
    streaks = models.JSONField(default=dict, help_text="How often in a row each thing happened.")
    observed_seq = models.IntegerField(default=0)
    observed_at = models.DateTimeField(default=timezone.now)
    reviewed_seq = models.IntegerField(default=0, help_text="The last applied review's cutoff.")

    turn_wanted = models.BooleanField(default=False, help_text="The user has asked to go on.")
    continued_revision = models.IntegerField(default=0)
    seen_turn = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            one_of("phase", Phase, "task_phase_is_known"),
            models.UniqueConstraint(fields=["chat", "number"], name="tasks_have_one_order"),
            models.UniqueConstraint(
                fields=["chat"],
                condition=~Q(phase__in=FINISHED),
                name="one_unfinished_task",
            ),
            models.CheckConstraint(
                condition=~Q(phase="paused", pause_reason=""), name="pause_has_a_reason"
            ),
        ]
        indexes = [
            models.Index(fields=["phase"], name="tasks_by_phase"),
            models.Index(fields=["due_at"], name="due_tasks"),
        ]

    def __str__(self) -> str:
        return title_from(self.objective)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.chat.worktree.repository_id)

    @cached_property
    def unsaved_events(self) -> list[dict[str, Any]]:
        return []

    def note(self, what: str, detail: str = "") -> None:
        self.revision += 1
        self.unsaved_events.append({"revision": self.revision, "what": what, "detail": detail})

    def move(self, how: TaskMove) -> None:
        self.stage = how.after(self.stage)

    @property
    def finished(self) -> bool:
        return self.stage in FINISHED

    @property
    def lost_its_request(self) -> bool:
        return not self.chat.shown_items.filter(seq=self.request_seq).exists()

    @property
    def is_news_to_the_agent(self) -> bool:
        return self.turn_wanted and not self.continued_revision

    @property
    def lacking(self) -> list[str]:
        """What an independent review of this plan would need, and could not do."""
        if self.settings.review_verification != "independent":
            return []
        repository = self.chat.worktree.repository
        has = {"read": repository.is_git, "run": repository.can_run_checks}
        return [each for each in self.capabilities if not has.get(each, self.reviewer_sees)]

    @property
    def result(self) -> "Review | None":
        """The review that completed it."""
        return self.review if self.stage == Phase.COMPLETE else None

    @property
    def has_waived_the_check(self) -> bool:
        command = self.chat.worktree.repository.check_command
        return bool(command) and self.waived_check == command

    @property
    def open_review(self) -> "Review | None":
        return self.review if self.review and self.review.is_open else None

    @property
    def failed_review(self) -> "Review | None":
        """The one that it is paused on."""
        review = self.review
        if review is None or review.state != ReviewState.FAILED or review.skipped or self.finished:
            return None
        return review if self.pause_reason and review.fits(self) else None


class TaskEvent(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="events", db_index=False)
    revision = models.IntegerField()
    what = models.CharField(max_length=32)
    detail = models.TextField(blank=True)
    phase = models.CharField(max_length=20)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task", "revision"], name="one_event_per_revision")
        ]

    def __str__(self) -> str:
        return self.what


class NextTask(models.Model):
    """What the user has said of a task that does not exist yet."""

    chat = models.OneToOneField(Chat, models.CASCADE, primary_key=True, related_name="+")
    awaits_objective = models.BooleanField(default=False)
    auto_approve = models.BooleanField(null=True, blank=True)

    def __str__(self) -> str:
        return str(self.chat)
