import uuid
from typing import Self

from django.db import models
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from review_app.models.checks import Check
from review_app.rules.races import EntrantState, RaceState, Result
from sessions_app.models import Chat, Repository
from sessions_app.models.choices import choices, one_of
from sessions_app.rules.messages import title_from


class Race(models.Model):
    """One objective given to several agents. Its row's lock guards its entrants too."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="races")
    text = models.TextField()
    state = models.CharField(max_length=8, choices=choices(RaceState), default="running")
    created_at = models.DateTimeField(default=timezone.now)
    deadline_at = models.DateTimeField(help_text="For its entrants, and then for its judge.")
    patience = models.IntegerField(help_text="Seconds of silence that the last ones are allowed.")
    check_command = models.TextField(blank=True, help_text="The repository's, when it is judged.")
    judge = models.OneToOneField(
        Chat, models.SET_NULL, null=True, blank=True, related_name="judged"
    )
    prompts = models.IntegerField(default=0, help_text="How often its judge has been asked.")
    result = models.CharField(max_length=16, choices=choices(Result), blank=True)
    summary = models.TextField(blank=True, help_text="The judge's, or why there is none.")
    is_settled = models.BooleanField(default=False, help_text="A user has kept an entrant.")

    class Meta:
        constraints = [one_of("state", RaceState, "race_state_is_known")]

    def __str__(self) -> str:
        return title_from(self.text.removeprefix("/task "))

    def get_absolute_url(self) -> str:
        return reverse("race", args=[self.id])

    @property
    def is_open(self) -> bool:
        return self.state != RaceState.FINISHED


class EntrantQuerySet(models.QuerySet["Entrant"]):
    def whole(self) -> Self:
        return self.select_related("chat__worktree__repository__host", "race", "own_check")

    def best_first(self) -> Self:
        return self.order_by(F("rank").asc(nulls_last=True), "letter")


class Entrant(models.Model):
    race = models.ForeignKey(Race, models.CASCADE, related_name="entrants", db_index=False)
    chat = models.OneToOneField(Chat, models.CASCADE, related_name="entrant")
    letter = models.CharField(max_length=1, help_text="Drawn by lot.")
    state = models.CharField(max_length=10, choices=choices(EntrantState), default="running")
    cause = models.TextField(blank=True, help_text="Why it did not finish.")
    ended_at = models.DateTimeField(null=True, blank=True)
    seen_turn = models.BigIntegerField(default=0, help_text="The last before its snapshot.")
    snapshot = models.JSONField(default=dict)
    survey = models.JSONField(default=dict, help_text="Its diff, which outlasts its worktree.")
    own_check = models.ForeignKey(Check, models.SET_NULL, null=True, blank=True, related_name="+")
    rank = models.IntegerField(null=True, blank=True)
    finding = models.TextField(blank=True)
    citations = models.JSONField(default=list)
    is_kept = models.BooleanField(default=False)

    objects = EntrantQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", EntrantState, "entrant_state_is_known"),
            models.UniqueConstraint(fields=["race", "letter"], name="one_entrant_per_letter"),
            models.UniqueConstraint(fields=["race", "rank"], name="one_entrant_per_rank"),
            models.UniqueConstraint(
                fields=["race"], condition=models.Q(is_kept=True), name="one_entrant_is_kept"
            ),
        ]

    def __str__(self) -> str:
        return self.letter

    @property
    def has_changes(self) -> bool:
        return self.state == EntrantState.FINISHED and bool(self.survey.get("files"))

    @property
    def check_succeeded(self) -> bool | None:
        """None unless it has run."""
        return (
            self.own_check.succeeded if self.own_check and not self.own_check.unfinished else None
        )

    @property
    def may_rank(self) -> bool:
        return self.has_changes and bool(self.check_succeeded or not self.race.check_command)


class Trial(models.Model):
    """The check on one entrant's code, with another's tests or with the tests as they were."""

    entrant = models.ForeignKey(Entrant, models.CASCADE, related_name="trials")
    tests_of = models.ForeignKey(Entrant, models.CASCADE, null=True, blank=True, related_name="+")
    run = models.OneToOneField(Check, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.entrant} with the tests of {self.tests_of or 'the base'}"
