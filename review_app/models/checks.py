import shlex
from functools import cached_property

from django.db import models
from django.db.models import Q

from orca_web.platform.review_settings import Settings
from orca_web.platform.text import without_escapes
from review_app.models.reviews import Review
from review_app.models.settings import settings_of
from review_app.rules.states import UNFINISHED, CheckState, Purpose
from sessions_app.models import Worktree
from sessions_app.models.choices import choices, one_of

FAILURES = (CheckState.DONE, CheckState.TIMED_OUT, CheckState.OVERFLOWED, CheckState.ALTERED)


class CheckManager(models.Manager["Check"]):
    def get_queryset(self) -> models.QuerySet["Check"]:
        return super().get_queryset().defer("stdout", "stderr", "probes")


class Check(models.Model):
    """One run of one command on one tree, for a review or because a user asked."""

    worktree = models.ForeignKey(Worktree, models.CASCADE, related_name="checks")
    review = models.ForeignKey(
        Review, models.CASCADE, null=True, blank=True, related_name="checks", db_index=False
    )
    number = models.IntegerField(help_text="Within its review, or else within its worktree.")
    purpose = models.CharField(max_length=10, choices=choices(Purpose), default="reviewer")
    argv = models.JSONField()
    cwd = models.TextField(default=".")
    files = models.JSONField(default=dict, help_text="The snapshot, once it has been taken.")
    files_identity = models.TextField(blank=True, db_index=True)
    timeout_ms = models.IntegerField()
    probes = models.JSONField(default=dict, help_text="As they were when it was asked for.")
    state = models.CharField(max_length=10, choices=choices(CheckState), default="queued")
    sandboxed = models.BooleanField(default=True)
    reused = models.BooleanField(default=False, help_text="The result is an earlier run's.")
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
                fields=["worktree", "number", "purpose"],
                condition=Q(review=None),
                name="users_checks_have_one_order",
            ),
            models.UniqueConstraint(
                fields=["review"], condition=Q(state="running"), name="one_running_check"
            ),
        ]

    def __str__(self) -> str:
        return "; ".join(self.command.splitlines())

    @property
    def command(self) -> str:
        return shlex.join(self.argv) if self.purpose == Purpose.REVIEWER else str(self.argv[-1])

    @property
    def plain_tail(self) -> str:
        """Some runners colour their output wherever CI is set."""
        return without_escapes(self.tail)

    @cached_property
    def settings(self) -> Settings:
        return self.review.settings if self.review else settings_of(self.worktree.repository_id)

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def succeeded(self) -> bool:
        return self.state == CheckState.DONE and self.exit_code == 0

    @property
    def failed(self) -> bool:
        """Through the command's own doing."""
        return self.state in FAILURES and not self.succeeded

    @property
    def is_outdated(self) -> bool:
        repository = self.worktree.repository
        same_files = self.files_identity in ("", self.worktree.files_identity)
        return not (same_files and self.command == repository.check_command)

    @property
    def on_base(self) -> "Check | None":
        if self.review:
            return self.review.last_run(Purpose.BASE)
        return self.worktree.checks.filter(
            review=None, number=self.number, purpose=Purpose.BASE
        ).first()
