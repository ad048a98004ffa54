import re
import uuid
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from review_app.models.checks import Check
from review_app.rules.races import PATIENCE, TIME_LIMIT, EntrantState, RaceState, Result
from review_app.rules.states import UNFINISHED, CheckState
from sessions_app.models import Chat, Repository
from sessions_app.models.choices import choices, one_of
from sessions_app.rules.messages import title_from
from sessions_app.rules.status import ChatRole


def outcome_of(check: Check | None) -> bool | None:
    """None unless it has run to a result."""
    return check.succeeded if check and (check.succeeded or check.failed) else None


class Race(models.Model):
    """One objective given to several agents. Its row's lock guards its entrants too."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="races")
    text = models.TextField()
    state = models.CharField(max_length=8, choices=choices(RaceState), default="running")
    created_at = models.DateTimeField(default=timezone.now)
    time_limit = models.IntegerField(
        default=TIME_LIMIT, help_text="Seconds after which an entrant is stopped."
    )
    patience = models.IntegerField(
        default=PATIENCE, help_text="Seconds of silence after which the others are judged."
    )
    judge = models.OneToOneField(
        Chat, models.SET_NULL, null=True, blank=True, related_name="judged"
    )
    prompts = models.IntegerField(default=0, help_text="How often its judge has been asked.")
    judge_by = models.DateTimeField(null=True, blank=True)
    judge_again_at = models.DateTimeField(
        null=True, blank=True, help_text="The reset of the limit that stopped its judge."
    )
    result = models.CharField(max_length=16, choices=choices(Result), blank=True)
    summary = models.TextField(blank=True, help_text="The judge's, or why there is none.")
    is_settled = models.BooleanField(default=False, help_text="A user has kept one, or none.")

    class Meta:
        constraints = [one_of("state", RaceState, "race_state_is_known")]

    def __str__(self) -> str:
        return title_from(self.objective)

    def get_absolute_url(self) -> str:
        return f"/races/{self.id}"  # a worker asks too, and `reverse` would load every view

    @property
    def objective(self) -> str:
        return re.sub(r"^\s*/task\s+", "", self.text)

    @property
    def is_open(self) -> bool:
        return self.state != RaceState.FINISHED

    @property
    def judge_resets_at(self) -> datetime | None:
        """If a usage limit is why it has not been judged, and is still in force."""
        stoppage = self.judge.stoppage if self.judge and self.result == Result.UNJUDGED else None
        return stoppage.resets_at if stoppage and not stoppage.has_reset else None

    @property
    def judges(self) -> models.QuerySet[Chat]:
        """All that it has had. An entrant's other reviewers each have a review."""
        return Chat.objects.filter(parent__entrant__race=self, role=ChatRole.REVIEWER, review=None)


class EntrantQuerySet(models.QuerySet["Entrant"]):
    def whole(self) -> Self:
        return self.select_related("chat__worktree__repository__host", "race", "own_check")

    def best_first(self) -> Self:
        return self.order_by("-is_kept", F("rank").asc(nulls_last=True), "letter")

    def under_way(self) -> Self:
        """Those that may yet be judged."""
        checking = Q(own_check__state__in=UNFINISHED)
        passed = Q(own_check__state=CheckState.DONE, own_check__exit_code=0)
        return self.filter(Q(state=EntrantState.RUNNING) | checking | passed, is_judged=False)


class Entrant(models.Model):
    race = models.ForeignKey(Race, models.CASCADE, related_name="entrants", db_index=False)
    chat = models.OneToOneField(Chat, models.CASCADE, related_name="entrant")
    letter = models.CharField(max_length=1, help_text="Drawn by lot.")
    state = models.CharField(max_length=10, choices=choices(EntrantState), default="running")
    cause = models.TextField(blank=True, help_text="Why it did not finish.")
    running_since = models.DateTimeField(default=timezone.now, help_text="For its time limit.")
    ended_at = models.DateTimeField(null=True, blank=True)
    seen = models.TextField(blank=True, help_text="What its state rests on. Empty to look again.")
    seen_turn = models.BigIntegerField(default=0, help_text="Its last, at that time.")
    is_judged = models.BooleanField(default=False, help_text="So its snapshot no longer changes.")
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
                fields=["race"], condition=Q(is_kept=True), name="one_entrant_is_kept"
            ),
        ]

    def __str__(self) -> str:
        return self.letter

    @property
    def has_changes(self) -> bool:
        return self.state == EntrantState.FINISHED and bool(self.survey.get("files"))

    @property
    def check_succeeded(self) -> bool | None:
        return outcome_of(self.own_check)

    @property
    def may_rank(self) -> bool:
        """It lacks a check only if the repository had none."""
        return self.has_changes and (self.own_check is None or self.own_check.succeeded)

    @property
    def row(self) -> EntrantQuerySet:
        """To change it by, since `save` would bring back one whose chat has just been deleted."""
        return Entrant.objects.filter(id=self.id)


class Trial(models.Model):
    """The check on one entrant's code, with another's tests or with the tests as they were."""

    entrant = models.ForeignKey(Entrant, models.CASCADE, related_name="trials")
    tests_of = models.ForeignKey(Entrant, models.CASCADE, null=True, blank=True, related_name="+")
    run = models.OneToOneField(Check, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.entrant} with the tests of {self.tests_of or 'the base'}"
