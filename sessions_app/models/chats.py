import uuid
from functools import cached_property
from typing import TYPE_CHECKING, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from sessions_app.models.agents import agent_named
from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Worktree
from sessions_app.providers.agents import Agent
from sessions_app.rules.lease import LeaseState
from sessions_app.rules.problems import STOPPAGES, Problem
from sessions_app.rules.sandbox import SANDBOX
from sessions_app.rules.status import ChatRole, Status, Supervision

if TYPE_CHECKING:
    from sessions_app.models.journal import Item
    from sessions_app.models.usage import Stoppage


class ChatQuerySet(models.QuerySet["Chat"]):
    def listed(self) -> Self:
        return self.filter(role=ChatRole.USER)

    def with_provider(self) -> Self:
        return self.exclude(lease__state=LeaseState.RELEASED)


class Chat(models.Model):
    """One agent session in one worktree. Changed only inside `transaction.changing`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    worktree = models.ForeignKey(Worktree, models.CASCADE, related_name="chats")
    creator = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    agent = models.CharField(max_length=64)
    parent = models.ForeignKey(
        "self",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="children",
        help_text="The chat that a reviewer judges.",
    )
    role = models.CharField(max_length=12, choices=choices(ChatRole), default=ChatRole.USER.value)
    title = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    archived_at = models.DateTimeField(null=True, blank=True)

    revision = models.BigIntegerField(default=0, help_text="Goes up with every change.")
    epoch = models.IntegerField(default=0, help_text="Goes up when the conversation is cleared.")
    last_seq = models.IntegerField(default=0)
    last_message_number = models.IntegerField(default=0)

    status = models.CharField(max_length=12, choices=choices(Status), default=Status.IDLE.value)
    error_item = models.OneToOneField(
        "Item", models.RESTRICT, null=True, blank=True, related_name="+"
    )
    unread = models.BooleanField(default=False)
    last_activity_at = models.DateTimeField(default=timezone.now)

    turn = models.OneToOneField("Turn", models.RESTRICT, null=True, blank=True, related_name="+")
    pending_turn_start = models.BooleanField(default=False)
    background_tasks = models.IntegerField(default=0)

    needs_worker = models.BooleanField(
        default=False, help_text="A worker has yet to look at a change."
    )
    start_wanted_at = models.DateTimeField(
        null=True, blank=True, help_text="By a hold, a retry or recovery."
    )
    recovered = models.BooleanField(default=False, help_text="The one automatic restart is spent.")
    provider_outdated = models.BooleanField(default=False, help_text="It ends once it is free.")
    stop_requested_at = models.DateTimeField(null=True, blank=True)
    stop_forced = models.BooleanField(default=False)

    conversation_id = models.TextField(blank=True, help_text="The agent's id for the conversation.")
    conversation_begun = models.BooleanField(
        default=False, help_text="A message was written to it."
    )
    conversation_has_history = models.BooleanField(default=False, help_text="A turn was completed.")
    conversation_cost_usd = models.FloatField(default=0)
    cost_usd = models.FloatField(default=0, help_text="Of all its turns, even those cleared.")
    budget_usd = models.FloatField(null=True, blank=True, help_text="From its automation.")
    budget_tokens = models.BigIntegerField(null=True, blank=True)
    budget_renewed_at = models.DateTimeField(null=True, blank=True)
    inherited_seq = models.IntegerField(
        null=True, blank=True, help_text="The last item that it took over from another agent."
    )
    context_used = models.FloatField(null=True, blank=True, help_text="From 0 to 1.")

    saved_options = models.JSONField(default=dict, help_text="The user's choices.")
    unapplied_options = models.JSONField(default=list, help_text="Names not yet sent to the agent.")
    skipped_options = models.JSONField(default=list, help_text="Names that it did not confirm.")
    reported_options = models.JSONField(default=dict, help_text="What the agent says it uses.")
    catalog = models.JSONField(default=dict, help_text="What the agent offers and can do.")

    has_tools = models.BooleanField(default=False, help_text="Its agent gets our tools.")
    tools_fence = models.BigIntegerField(default=0, help_text="Under which it last listed them.")
    supervision = models.CharField(
        max_length=12, choices=choices(Supervision), blank=True, default=""
    )

    objects = ChatQuerySet.as_manager()
    link_root = ""  # see `link_files`

    class Meta:
        constraints = [
            one_of("status", Status, "chat_status_is_known"),
            one_of("role", ChatRole, "chat_role_is_known"),
            models.CheckConstraint(
                condition=~Q(role="reviewer", parent=None), name="reviewer_has_a_parent"
            ),
            models.CheckConstraint(
                condition=~Q(status="working") | Q(turn__isnull=False) | Q(pending_turn_start=True),
                name="working_needs_a_turn",
            ),
            models.CheckConstraint(
                condition=~Q(status="error") | Q(error_item__isnull=False), name="error_has_a_cause"
            ),
        ]
        indexes = [
            models.Index(
                fields=["id"], condition=Q(needs_worker=True), name="chats_needing_a_worker"
            ),
            models.Index(fields=["-last_activity_at"], name="recent_chats"),
        ]

    def __str__(self) -> str:
        return self.title or _("New chat")

    def get_absolute_url(self) -> str:
        return f"/chats/{self.id}"  # a worker asks too, and `reverse` would load every view

    @cached_property
    def profile(self) -> Agent:
        return agent_named(self.agent)

    @property
    def is_reviewer(self) -> bool:
        return self.role == ChatRole.REVIEWER

    @property
    def is_prewarmed(self) -> bool:
        return self.role == ChatRole.PREWARMED

    @property
    def wants_sandbox(self) -> bool:
        return bool(self.saved_options.get("permission_mode") == SANDBOX)

    @property
    def changes_sides(self) -> bool:
        """Whether its agent is yet to enter or leave the sandbox, which takes a new process."""
        return not self.lease.released and self.lease.sandboxed != self.wants_sandbox

    @property
    def agent_label(self) -> str:
        return self.profile.label

    def link_files(self, may_operate: bool) -> None:
        """Has its transcript drawn with links to files, which viewers cannot open."""
        self.link_root = self.worktree.path if may_operate else ""

    @property
    def id_prefix(self) -> str:
        """For its elements, since a reviewer's transcript is drawn inside its parent's."""
        return f"c{self.id.hex[:12]}-" if self.is_reviewer else ""

    @property
    def can_steer(self) -> bool:
        return bool(self.catalog.get("can_steer"))

    @property
    def has_portable_conversation(self) -> bool:
        """It can be copied, cut short, or continued in a terminal."""
        return self.profile.protocol.history is not None

    @property
    def takes_images(self) -> bool:
        return bool(self.catalog.get("takes_images", True))

    @property
    def in_turn(self) -> bool:
        return self.turn_id is not None or self.pending_turn_start

    @property
    def busy(self) -> bool:
        return self.in_turn or self.background_tasks > 0

    @property
    def problem(self) -> Problem | None:
        return self.error_item.problem if self.error_item else None

    @property
    def stoppage(self) -> "Stoppage | None":
        is_stopped = self.problem and self.problem.code in STOPPAGES
        return getattr(self.error_item, "stoppage", None) if is_stopped else None

    @property
    def shown_items(self) -> "models.QuerySet[Item]":
        return self.items.shown()


class Conversation(models.Model):
    """One of an agent's own conversations that a chat has, or had. It cannot be imported again."""

    id = models.TextField(primary_key=True)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="conversations")

    def __str__(self) -> str:
        return self.id


class ViewingQuerySet(models.QuerySet["Viewing"]):
    def holding(self, at: models.Expression | None = None) -> Self:
        return self.filter(holds=True, expires_at__gt=at or timezone.now())


class Viewing(models.Model):
    """One page's stay on one chat. While it holds, the chat keeps its provider."""

    id = models.UUIDField(primary_key=True)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="viewings")
    holds = models.BooleanField(default=False)
    left = models.BooleanField(default=False, help_text="The page has moved on to something else.")
    expires_at = models.DateTimeField(db_index=True)

    objects = ViewingQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.id)
