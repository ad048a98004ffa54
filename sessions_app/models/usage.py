from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from sessions_app.models.chats import Chat
from sessions_app.models.journal import Item, Turn
from sessions_app.models.repositories import Repository
from sessions_app.rules.problems import Code


class Spend(models.Model):
    """What one turn has used within one quarter of an hour.

    It outlasts its chat, so deleting that refills no budget.
    """

    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, blank=True, related_name="spends")
    is_first = models.BooleanField(default=True, help_text="Of its turn.")
    chat = models.ForeignKey(
        Chat,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="spends",
        help_text="For a reviewer's turn, the chat that it judges.",
    )
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    agent = models.CharField(max_length=64)
    of_review = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost_usd = models.FloatField(null=True, blank=True, help_text="Empty if the price is unknown.")

    def __str__(self) -> str:
        return f"{self.agent} at {self.at}"


class DailyBudget(models.Model):
    """What all agents together may use in a day. There is one row at most."""

    id = models.IntegerField(primary_key=True, default=1)
    usd = models.FloatField(null=True, blank=True)
    tokens = models.BigIntegerField(null=True, blank=True)
    timezone = models.TextField()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_daily_budget")]

    def __str__(self) -> str:
        return self.timezone


class StoppageQuerySet(models.QuerySet["Stoppage"]):
    def current(self) -> Self:
        return self.filter(item__chat__error_item=F("item"), item__chat__archived_at=None)


class Stoppage(models.Model):
    """A usage limit or a budget that has stopped a chat. It lasts while its item is the error."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="stoppage")
    agent = models.CharField(max_length=64, help_text="That was stopped; perhaps the reviewer.")
    resets_at = models.DateTimeField(null=True, blank=True)
    renewable = models.BooleanField(default=False, help_text="Going on fills the budget again.")
    cut_a_turn = models.BooleanField(default=False)
    held = models.JSONField(default=list, help_text="The ids of the messages that it paused.")
    goes_on_at = models.DateTimeField(null=True, blank=True)
    goes_on_for = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )

    objects = StoppageQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.item)

    @property
    def is_budget(self) -> bool:
        return bool(self.item.problem and self.item.problem.code == Code.BUDGET_SPENT)

    @property
    def has_reset(self) -> bool:
        return bool(self.resets_at and self.resets_at <= timezone.now())
