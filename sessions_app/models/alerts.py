import uuid
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Repository
from sessions_app.rules.alerts import AlertEvent, AlertState, ReceiverFormat


class Receiver(models.Model):
    """Where one user's alerts go: a webhook, or the push service of one of their browsers."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="receivers")
    format = models.CharField(max_length=8, choices=choices(ReceiverFormat))
    url = models.TextField(help_text="Whoever knows it can post there, so it is never shown.")
    label = models.TextField()
    keys = models.JSONField(default=dict, help_text="The browser's, to encrypt a push with.")
    origin = models.TextField(help_text="Orca's address, as its user reached it.")
    language = models.CharField(max_length=16, default="en", db_default="en")
    created_at = models.DateTimeField(default=timezone.now)
    reached_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True, help_text="Why the latest try failed, if it did.")

    class Meta:
        constraints = [one_of("format", ReceiverFormat, "receiver_format_is_known")]

    def __str__(self) -> str:
        return self.label


class AlertQuerySet(models.QuerySet["Alert"]):
    def waiting(self) -> Self:
        return self.filter(state=AlertState.WAITING)

    def unseen(self, chat_id: uuid.UUID, user_id: int) -> Self:
        return self.waiting().filter(chat=chat_id, receiver__user=user_id)


class Alert(models.Model):
    """One piece of news for one receiver. It is stored in the transaction of what it tells of."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # With a constraint, removing a receiver could fail a chat's change that is under way.
    receiver = models.ForeignKey(
        Receiver, models.CASCADE, related_name="alerts", db_constraint=False
    )
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    chat = models.ForeignKey(Chat, models.CASCADE, null=True, blank=True, related_name="alerts")
    event = models.CharField(max_length=16, choices=choices(AlertEvent))
    title = models.TextField()
    path = models.TextField(help_text="Of the page that it opens.")
    created_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(
        max_length=8, choices=choices(AlertState), default=AlertState.WAITING.value
    )
    batch = models.UUIDField(null=True, blank=True, help_text="Shared by those that go together.")
    tries = models.IntegerField(default=0)
    due_at = models.DateTimeField(help_text="Of its next try.")

    objects = AlertQuerySet.as_manager()

    class Meta:
        constraints = [one_of("state", AlertState, "alert_state_is_known")]
        indexes = [
            models.Index(fields=["receiver"], condition=Q(state="waiting"), name="waiting_alerts")
        ]

    def __str__(self) -> str:
        return f"{self.state} {self.event}"
