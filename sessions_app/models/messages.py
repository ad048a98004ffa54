import time
import uuid
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.models.attachments import Attachment
from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.ledger import MAX_OP_ID
from sessions_app.rules.messages import MessageState, Origin, title_from


class MessageQuerySet(models.QuerySet["Message"]):
    def queued(self) -> Self:
        return self.filter(state=MessageState.QUEUED).order_by("number")

    def due(self) -> Self:
        """Those that go to the agent as soon as it can take them."""
        return self.queued().filter(paused=False)

    def of_users(self) -> Self:
        return self.exclude(origin=Origin.SUPERVISOR)

    def sending(self) -> Self:
        return self.filter(state=MessageState.SENDING)


class Message(models.Model):
    """What a user sent. The agent gets our id with it, and names it when it acknowledges."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="messages")
    number = models.IntegerField(help_text="Its place in the order of sending.")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    op_id = models.CharField(max_length=MAX_OP_ID)
    origin = models.CharField(max_length=10, choices=choices(Origin), default=Origin.USER.value)
    text = models.TextField()
    context = models.TextField(blank=True, default="", help_text="What the agent got ahead of it.")
    attachments = models.ManyToManyField(Attachment, blank=True, related_name="messages")
    epoch = models.IntegerField()

    state = models.CharField(
        max_length=12, choices=choices(MessageState), default=MessageState.QUEUED.value
    )
    cause = models.TextField(blank=True)
    cause_code = models.CharField(max_length=40, blank=True)
    paused = models.BooleanField(default=False, help_text="It waits for the user's word.")
    steer = models.BooleanField(default=False, help_text="It may join the running turn.")
    dismissed = models.BooleanField(default=False)
    editors = models.JSONField(
        default=dict, blank=True, help_text="The Unix time until which each one holds it back."
    )
    # One-to-one, so that two clicks on Retry cannot make two messages.
    retry_of = models.OneToOneField(
        "self", models.RESTRICT, null=True, blank=True, related_name="retry"
    )
    known_in = models.TextField(
        blank=True, default="", help_text="The conversation that has its text from a failed turn."
    )
    fence = models.BigIntegerField(null=True, blank=True, help_text="Under which it was written.")

    # What it takes to go back to just before it. All are empty for one that joined a running turn.
    conversation_id = models.TextField(blank=True, default="")
    agent_ref = models.TextField(blank=True, default="", help_text="In the agent's transcript.")
    tree_before = models.TextField(blank=True, default="")
    tree_after = models.TextField(blank=True, default="")
    unprompted_turns = models.JSONField(
        default=list,
        blank=True,
        help_text="The snapshots of turns that the agent then began itself.",
    )

    accepted_at = models.DateTimeField(default=timezone.now)
    start_at = models.DateTimeField(
        null=True, blank=True, help_text="It began to wait for a start."
    )
    written_at = models.DateTimeField(null=True, blank=True)
    settled_at = models.DateTimeField(null=True, blank=True)

    objects = MessageQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", MessageState, "message_state_is_known"),
            models.UniqueConstraint(fields=["chat", "number"], name="messages_have_one_order"),
            models.UniqueConstraint(fields=["author", "op_id"], name="one_message_per_op_id"),
            models.UniqueConstraint(
                fields=["chat"], condition=Q(state="sending"), name="one_message_in_flight"
            ),
            models.CheckConstraint(
                condition=Q(state__in=["queued", "rejected", "withdrawn"], fence=None)
                | Q(state__in=["sending", "delivered", "unconfirmed"], fence__isnull=False),
                name="written_only_under_a_fence",
            ),
            models.CheckConstraint(
                condition=~Q(state="rejected", cause=""), name="rejection_has_a_cause"
            ),
        ]
        indexes = [
            models.Index(
                fields=["chat", "number"], condition=Q(state="queued"), name="queued_messages"
            )
        ]

    def __str__(self) -> str:
        return title_from(self.text)

    @property
    def automatic(self) -> bool:
        return self.origin == Origin.SUPERVISOR

    @property
    def being_edited(self) -> bool:
        return any(until > time.time() for until in self.editors.values())
