from django.db import models

from sessions_app.models import Chat


class FollowUp(models.Model):
    """Seeing a chat's finished turn through what its worktree's `when_done` asks for."""

    class State(models.TextChoices):
        DUE = "due"
        WAITING = "waiting"  # for a check or a review
        IDLE = "idle"

    chat = models.OneToOneField(Chat, models.CASCADE, primary_key=True, related_name="follow_up")
    state = models.CharField(max_length=8, choices=State, default=State.DUE, db_index=True)
    turn_number = models.BigIntegerField(help_text="The id of the turn that it follows.")
    files_identity = models.TextField(blank=True, help_text="Of the files that it is about.")
    settled = models.TextField(blank=True, help_text="The last files that it was done with.")

    def __str__(self) -> str:
        return f"{self.state} follow-up"
