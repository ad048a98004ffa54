import hashlib

from django.db import models
from django.utils import timezone

from orca_web.platform.english import _
from review_app.rules.pulls import (
    MOST_ROUNDS,
    FeedbackKind,
    FeedbackState,
    PullState,
    Result,
    Round,
)
from sessions_app.models import Message, Repository, Worktree
from sessions_app.models.choices import choices, one_of


class PullRequest(models.Model):
    """A worktree's pull request, as GitHub last described it. No property makes a query."""

    worktree = models.OneToOneField(Worktree, models.CASCADE, related_name="pull_request")
    project = models.TextField(help_text="Where it is on GitHub, as HOST/OWNER/NAME.")
    number = models.IntegerField()
    node_id = models.TextField(blank=True)
    url = models.TextField(blank=True)
    title = models.TextField(blank=True)
    state = models.CharField(max_length=8, choices=choices(PullState), default="open")
    is_draft = models.BooleanField(default=False)
    branch = models.TextField(blank=True)
    base = models.TextField(blank=True)
    head = models.TextField(blank=True, help_text="Its latest commit.")
    head_project = models.TextField(blank=True, help_text="Where its branch is.")
    checks = models.JSONField(default=list, help_text="Of its head: name, result and url.")
    reviews = models.JSONField(default=list, help_text="Each reviewer's latest: author and state.")
    decision = models.CharField(max_length=24, blank=True, help_text="Of its reviewers.")
    has_conflicts = models.BooleanField(default=False)
    merge_state = models.CharField(max_length=24, blank=True, default="")
    merge_methods = models.JSONField(default=list)
    merged_at = models.DateTimeField(null=True, blank=True)
    seen_at = models.DateTimeField(null=True, blank=True)
    trouble = models.TextField(blank=True, help_text="Why GitHub could not be asked last time.")

    # Counts of its feedback, so that a list of pull requests takes one query.
    new_failures = models.IntegerField(default=0)
    new_comments = models.IntegerField(default=0)
    unposted_answers = models.IntegerField(default=0)

    automatic = models.BooleanField(default=False, help_text="Feedback goes to the agent unasked.")
    rounds = models.IntegerField(default=0, help_text="Automatic ones since the user last sent.")
    round = models.CharField(max_length=10, choices=choices(Round), default="none")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, blank=True, related_name="+")
    began_clean = models.BooleanField(default=False, help_text="Nothing else was there to push.")
    notice = models.TextField(blank=True, help_text="What Orca could not do without the user.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            one_of("state", PullState, "pull_request_state_is_known"),
            one_of("round", Round, "pull_request_round_is_known"),
        ]

    def __str__(self) -> str:
        return f"#{self.number}"

    @property
    def stamp(self) -> str:
        """Changes with whatever is shown of it."""
        shown = [
            getattr(self, f.attname) for f in self._meta.concrete_fields if f.name != "seen_at"
        ]
        return hashlib.blake2s(ascii(shown).encode(), digest_size=8).hexdigest()

    @property
    def is_open(self) -> bool:
        return self.state == PullState.OPEN

    @property
    def is_merged(self) -> bool:
        return self.state == PullState.MERGED

    @property
    def is_from_fork(self) -> bool:
        return self.head_project.lower() != self.project.lower()

    @property
    def is_with_agent(self) -> bool:
        return self.round != Round.NONE

    @property
    def has_news(self) -> bool:
        """For the agent."""
        return self.is_open and bool(self.new_failures or self.new_comments)

    @property
    def is_out_of_rounds(self) -> bool:
        return self.automatic and self.has_news and self.rounds >= MOST_ROUNDS

    @property
    def wants_a_round(self) -> bool:
        held = self.is_with_agent or self.notice or self.is_out_of_rounds
        return self.automatic and self.has_news and not held

    @property
    def needs_user(self) -> bool:
        return bool(self.why_user_is_needed)

    @property
    def why_user_is_needed(self) -> str:
        if not self.is_open or self.is_with_agent:
            return ""
        if self.notice:
            return self.notice
        if self.unposted_answers:
            return _("Its answers to the review are ready to post")
        if self.is_out_of_rounds:
            return _("The agent has had all its automatic rounds")
        fails = self.result == Result.FAILED and not self.wants_a_round
        return _("A check fails on GitHub") if fails else ""

    @property
    def obstacle(self) -> str:
        """Why it cannot be merged, whatever its checks say."""
        if not self.is_open:
            return _("It is no longer open.")
        if self.is_draft:
            return _("It is still a draft.")
        if self.has_conflicts or self.merge_state == "dirty":
            return _("It conflicts with %(base)s.") % {"base": self.base}
        return {
            "blocked": _(
                "GitHub's rules for %(base)s, such as a required review or check, are not met."
            ),
            "behind": _("GitHub's rules require it to be up to date with %(base)s."),
            "queue": _("%(base)s has a merge queue on GitHub. Add the pull request to it there."),
        }.get(self.merge_state, "") % {"base": self.base}

    @property
    def is_ready_to_merge(self) -> bool:
        objected = self.decision == "changes_requested" or self.result in (
            Result.FAILED,
            Result.PENDING,
        )
        return bool(self.seen_at) and not (self.obstacle or objected)

    @property
    def result(self) -> str:
        """Of its checks together. Empty if none has run."""
        results = {check["result"] for check in self.checks}
        return next((r for r in (Result.FAILED, Result.PENDING, Result.PASSED) if r in results), "")


class Feedback(models.Model):
    """A failed check or a comment. Its key is what keeps it from reaching the agent twice."""

    pull_request = models.ForeignKey(PullRequest, models.CASCADE, related_name="feedback")
    key = models.TextField()
    kind = models.CharField(max_length=8, choices=choices(FeedbackKind))
    state = models.CharField(max_length=10, choices=choices(FeedbackState), default="new")
    author = models.TextField(blank=True, help_text="A login, or the name of a check.")
    trusted = models.BooleanField(default=False, help_text="Its author can write there.")
    text = models.TextField(blank=True)
    url = models.TextField(blank=True)
    about = models.JSONField(default=dict, help_text="Its thread, file and line, or its job.")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, blank=True, related_name="+")
    answer = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "feedback"
        constraints = [
            one_of("state", FeedbackState, "feedback_state_is_known"),
            models.UniqueConstraint(fields=["pull_request", "key"], name="feedback_is_stored_once"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.author}"

    @property
    def place(self) -> str:
        return ":".join(str(self.about[part]) for part in ("path", "line") if self.about.get(part))


class Issue(models.Model):
    """The issue on GitHub that a worktree was begun for, and that its pull request will close."""

    worktree = models.OneToOneField(Worktree, models.CASCADE, related_name="issue")
    number = models.IntegerField()
    title = models.TextField()

    def __str__(self) -> str:
        return f"#{self.number}"


class Watch(models.Model):
    """How asking GitHub about one repository is going. Its lock orders changes to the asking."""

    repository = models.OneToOneField(Repository, models.CASCADE, related_name="+")
    held_until = models.DateTimeField(null=True, blank=True, help_text="By GitHub's rate limit.")
    failures = models.IntegerField(default=0, help_text="In a row.")
    changed_at = models.DateTimeField(default=timezone.now, help_text="GitHub last had news.")
    writers = models.JSONField(default=dict, help_text="Who can write there, and when we asked.")

    class Meta:
        verbose_name_plural = "watches"

    def __str__(self) -> str:
        return str(self.repository)
