import uuid
from enum import StrEnum

from django.conf import settings
from django.db import models
from django.utils import timezone

from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Repository
from sessions_app.rules.budgets import Budget
from sessions_app.rules.messages import title_from
from sessions_app.rules.worktrees import WhenDone


class Automation(models.Model):
    """A prompt that starts new work on a schedule."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="automations")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="+",
        help_text="Whoever last changed it. It runs with their rights.",
    )
    text = models.TextField()
    agent = models.CharField(max_length=64)
    options = models.JSONField(default=dict)
    base = models.TextField(blank=True)
    when_done = models.CharField(max_length=8, choices=choices(WhenDone))
    approves_plans = models.BooleanField(default=False)
    budget_usd = models.FloatField(null=True, blank=True, help_text="For each run.")
    budget_tokens = models.BigIntegerField(null=True, blank=True)
    schedule = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    timezone = models.TextField()
    next_run_at = models.DateTimeField(null=True, blank=True, help_text="Empty while it is paused.")

    def __str__(self) -> str:
        return title_from(self.text.removeprefix("/task "))

    @property
    def budget(self) -> Budget:
        return Budget(self.budget_usd, self.budget_tokens)

    @property
    def job_key(self) -> str:
        return f"automation {self.id}"


class RunOutcome(StrEnum):
    STARTED = "started"
    SKIPPED = "skipped"  # the run before it was still going
    FAILED = "failed"  # to start


class AutomationRun(models.Model):
    automation = models.ForeignKey(Automation, models.CASCADE, related_name="runs")
    due_at = models.DateTimeField()
    at = models.DateTimeField(default=timezone.now)
    stands_for = models.IntegerField(default=1, help_text="More than one, if some were missed.")
    by_hand = models.BooleanField(default=False)
    outcome = models.CharField(max_length=8, choices=choices(RunOutcome))
    cause = models.TextField(blank=True)
    chat = models.OneToOneField(Chat, models.SET_NULL, null=True, blank=True, related_name="run")
    branch = models.TextField(blank=True, help_text="If one was made for it.")
    tidied = models.BooleanField(default=False, help_text="It held no work, and was put away.")

    class Meta:
        constraints = [
            one_of("outcome", RunOutcome, "run_outcome_is_known"),
            models.UniqueConstraint(
                fields=["automation", "due_at"],
                condition=models.Q(by_hand=False),
                name="one_run_per_time",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.outcome} run"
