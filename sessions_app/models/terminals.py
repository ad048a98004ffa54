import uuid

from django.db import models
from django.utils import timezone

from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Worktree
from sessions_app.models.workers import Host
from sessions_app.rules.terminals import TerminalKind, TerminalState


class Terminal(models.Model):
    """A session of its host's tmux. A worker ends any session that has no row."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.CASCADE, related_name="terminals")
    worktree = models.ForeignKey(
        Worktree, models.CASCADE, null=True, blank=True, related_name="terminals"
    )
    kind = models.CharField(
        max_length=8, choices=choices(TerminalKind), default=TerminalKind.SHELL.value
    )
    name = models.TextField(blank=True, help_text="On its tab.")
    command = models.TextField(blank=True, help_text="Without one, it runs the user's shell.")
    state = models.CharField(
        max_length=8, choices=choices(TerminalState), default=TerminalState.OPENING.value
    )
    exit_status = models.IntegerField(null=True, blank=True, help_text="None if it was cut off.")
    error = models.TextField(blank=True, help_text="Why it could not start.")
    stopped = models.BooleanField(default=False, help_text="By the user, so it has not failed.")
    confined = models.BooleanField(default=False, help_text="It runs in its worktree's sandbox.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            one_of("state", TerminalState, "terminal_state_is_known"),
            models.UniqueConstraint(
                fields=["worktree", "name"],
                condition=models.Q(kind="service"),
                name="one_terminal_per_service",
            ),
        ]

    def __str__(self) -> str:
        return self.name or self.kind

    @property
    def session(self) -> str:
        return self.id.hex

    @property
    def job_key(self) -> str:
        """A service starts again only once its last start has let go of its port."""
        if self.kind == TerminalKind.SERVICE:
            return f"service {self.worktree_id} {self.name}"
        return f"terminal {self.id}"
