import uuid
from pathlib import PurePath
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.git.suggesting import Suggestion
from sessions_app.models.choices import choices, one_of
from sessions_app.models.workers import Host
from sessions_app.rules.worktrees import GONE, WhenDone, WorktreeState


class Repository(models.Model):
    class LandsBy(models.TextChoices):
        LOCAL = "local"
        PULL_REQUEST = "pull_request"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.CASCADE, related_name="repositories")
    path = models.TextField()
    name = models.TextField()
    kind = models.CharField(max_length=8, help_text="git, bare or folder")
    lands_by = models.CharField(max_length=12, choices=LandsBy, default=LandsBy.LOCAL.value)
    setup_command = models.TextField(blank=True, default="", help_text="Run in each new worktree.")
    setup_by_staff = models.BooleanField(default=False, help_text="Staff set that command.")
    check_command = models.TextField(blank=True, default="", help_text="Run before a review.")
    run_commands = models.JSONField(default=dict, help_text="What starts the project, by name.")
    check_folders = models.JSONField(default=list, help_text="More that a check may read.")
    check_ports = models.JSONField(default=list, help_text="Of loopback, that a check may reach.")
    suggested = models.JSONField(default=dict, help_text="The commands that its files call for.")
    answered_suggestion = models.CharField(max_length=16, blank=True, help_text="Its digest.")
    unsandboxed_checks = models.BooleanField(
        default=False, help_text="Checks may run even where there is no sandbox."
    )
    allowed_domains = models.JSONField(default=list, help_text="More that a sandbox may reach.")
    refused_domains = models.JSONField(default=list, help_text="The latest, to offer to the user.")
    sandbox_required = models.BooleanField(default=False, help_text="Of all but staff.")
    push_after_landing = models.BooleanField(default=False)
    remove_after_landing = models.BooleanField(default=False, help_text="The worktree.")
    branch_prefix = models.TextField(blank=True, default="", help_text="Of the names we make up.")
    bases = models.JSONField(default=list, help_text="The branches that work can start from.")
    fetched_at = models.DateTimeField(null=True, blank=True, help_text="When one last went well.")
    fetch_error = models.TextField(blank=True, default="", help_text="Why the latest one did not.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "repositories"
        constraints = [
            models.UniqueConstraint(fields=["host", "path"], name="one_row_per_repository")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_git(self) -> bool:
        return self.kind in ("git", "bare")

    @property
    def has_remote(self) -> bool:
        """As far as we know without running git."""
        follows = any(base["upstream"] for base in self.bases)
        return follows or bool(self.fetched_at or self.fetch_error)

    @property
    def can_run_checks(self) -> bool:
        allowed = self.unsandboxed_checks and not self.sandbox_required
        return self.is_git and (allowed or not self.host.sandbox_trouble)

    @property
    def suggestion(self) -> Suggestion:
        return Suggestion(**self.suggested)

    @property
    def suggested_changes(self) -> dict[str, Any]:
        """What accepting would change. A guess only fills what is empty."""
        suggestion = self.suggestion
        if suggestion.from_file:
            return {n: value for n, value in suggestion.values.items() if value != vars(self)[n]}
        taken = {name for name in suggestion.values if vars(self)[name]}
        taken |= {"check_folders"} if self.check_command else set()
        return {name: value for name, value in suggestion.values.items() if name not in taken}

    @property
    def awaits_an_answer(self) -> bool:
        """A guess is put to the user once, and the file whenever it changes."""
        suggestion, answered = self.suggestion, self.answered_suggestion
        is_new = answered != suggestion.digest if suggestion.from_file else not answered
        return is_new and bool(suggestion.error or self.suggested_changes)


class WorktreeQuerySet(models.QuerySet["Worktree"]):
    def listed(self) -> Self:
        return self.exclude(state__in=[WorktreeState.FAILED, WorktreeState.REMOVED])


class Worktree(models.Model):
    State = WorktreeState

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="worktrees")
    path = models.TextField()
    branch = models.TextField(blank=True)
    start = models.TextField(blank=True, help_text="What its branch was made from, if we made it.")
    base = models.TextField(blank=True, default="", help_text="The branch to merge it into.")
    stamp = models.TextField(blank=True, default="", help_text="Changes when its changes do.")
    files_identity = models.TextField(
        blank=True, default="", help_text="Of its files now, if any were ever checked or reviewed."
    )
    saved = models.JSONField(default=dict, help_text="What was kept when it was removed.")
    state = models.CharField(max_length=8, choices=choices(State), default=State.READY.value)
    when_done = models.CharField(
        max_length=8,
        choices=choices(WhenDone),
        default=WhenDone.NOTHING.value,
        help_text="What follows when its agent finishes with changes.",
    )
    from_fork = models.BooleanField(default=False, help_text="It is never set up unasked.")
    sandboxed = models.BooleanField(
        default=False, help_text="It holds a sandboxed agent's code, so what runs that is confined."
    )
    port = models.IntegerField(null=True, blank=True, help_text="The first of its own block.")
    # Its repository's, since a constraint cannot look into another table.
    port_host = models.ForeignKey(Host, models.SET_NULL, null=True, blank=True, related_name="+")
    service_ports = models.JSONField(default=dict, help_text="Of that block, by run command.")
    terminals_revision = models.IntegerField(default=0, help_text="Goes up when any changes.")
    lines_added = models.IntegerField(default=0)
    lines_removed = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    archived = models.BooleanField(default=False, help_text="It counts while no chat is open.")

    objects = WorktreeQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", WorktreeState, "worktree_state_is_known"),
            models.UniqueConstraint(
                fields=["repository", "path"],
                condition=~Q(state="failed"),
                name="one_worktree_per_folder",
            ),
            models.UniqueConstraint(fields=["port_host", "port"], name="one_worktree_per_port"),
        ]

    def __str__(self) -> str:
        return self.branch or PurePath(self.path).name

    @property
    def is_gone(self) -> bool:
        return self.state in GONE

    @property
    def is_linked(self) -> bool:
        return self.path != self.repository.path

    @property
    def is_confined(self) -> bool:
        """Whether what Orca runs from it by itself, such as its setup, must be in its sandbox."""
        return self.sandboxed or self.repository.sandbox_required
