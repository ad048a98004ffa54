import uuid
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from review_app.models.checks import Check
from review_app.rules.landings import IN_LINE, OPEN, UNDER_WAY, LandingState
from sessions_app.models import Chat, HostJob, Message, Worktree
from sessions_app.models.choices import choices, one_of


class LandingQuerySet(models.QuerySet["Landing"]):
    def open(self) -> Self:
        return self.filter(state__in=OPEN)

    def onto(self, repository_id: object, base: str) -> Self:
        """One queue, in its order."""
        return self.filter(worktree__repository=repository_id, base=base).order_by("created_at")

    def ready(self) -> Self:
        return self.filter(state__in=IN_LINE, moving=False).exclude(tip="")


class Landing(models.Model):
    """One branch's entry in the merge queue of its base."""

    State = LandingState

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    worktree = models.ForeignKey(Worktree, models.CASCADE, related_name="landings")
    branch = models.TextField()
    base = models.TextField(blank=True, help_text="If empty, it is found as the entry joins.")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    squash = models.BooleanField(default=False)
    message = models.TextField(blank=True, help_text="Of its squash or its merge commit.")
    commit_message = models.TextField(blank=True, help_text="If given, it commits first.")
    files_identity = models.TextField(blank=True, help_text="If given, it takes no other files.")
    despite_check = models.BooleanField(default=False, help_text="The user waived the check.")
    despite_review = models.BooleanField(default=False, help_text="One that failed or is outdated.")
    job = models.OneToOneField(
        HostJob,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="landing",
        help_text="Of a plain merge. Its caller is told of any trouble, and no agent is.",
    )

    state = models.CharField(max_length=10, choices=choices(State), default=State.QUEUED.value)
    code = models.CharField(max_length=40, blank=True, help_text="Of what is in its way.")
    reason = models.TextField(blank=True)
    tip = models.TextField(blank=True, help_text="What it lands. Empty until it has joined.")
    alone = models.BooleanField(default=False, help_text="It is checked with no other entry.")
    last_check = models.ForeignKey(
        Check, models.SET_NULL, null=True, blank=True, related_name="landings"
    )
    moving = models.BooleanField(default=False, help_text="It is too late to take it out.")
    commit = models.TextField(blank=True, help_text="That brings it into the base.")

    rounds = models.IntegerField(default=0, help_text="With its agent.")
    conflicts = models.JSONField(default=list, help_text="The files.")
    chat = models.ForeignKey(Chat, models.SET_NULL, null=True, blank=True, related_name="+")
    prompt = models.ForeignKey(Message, models.SET_NULL, null=True, blank=True, related_name="+")
    seen_revision = models.BigIntegerField(
        null=True, blank=True, help_text="Of the chat, while it waits for the agent there."
    )
    first_tip = models.TextField(blank=True, help_text="From before the agent mended it.")
    suite_changes = models.JSONField(default=list, help_text="That the user is asked about.")
    approved_tests = models.JSONField(default=dict, help_text="Each one's blob, by path.")

    objects = LandingQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", LandingState, "landing_state_is_known"),
            models.UniqueConstraint(
                fields=["worktree"], condition=Q(state__in=OPEN), name="one_open_landing"
            ),
            models.CheckConstraint(
                condition=~Q(state="needs_user", reason=""), name="landing_says_what_it_needs"
            ),
        ]
        indexes = [
            models.Index(
                fields=["chat"], condition=Q(seen_revision__isnull=False), name="waiting_landings"
            )
        ]

    def __str__(self) -> str:
        return f"{self.branch} on {self.base}"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_under_way(self) -> bool:
        return self.state in UNDER_WAY

    @property
    def row(self) -> LandingQuerySet:
        return Landing.objects.filter(id=self.id)
