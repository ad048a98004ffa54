from django.db import models

from sessions_app.models import Worktree


class Outlook(models.Model):
    """What landing a worktree would come to, as of the last change to it or to its base."""

    worktree = models.OneToOneField(
        Worktree, models.CASCADE, primary_key=True, related_name="outlook"
    )
    base = models.TextField()
    head = models.TextField()
    behind = models.IntegerField(default=0, help_text="Commits of the base that it lacks.")
    uncommitted = models.BooleanField(default=False)
    changed_files = models.IntegerField(default=0, help_text="That have yet to land.")
    conflicts = models.JSONField(default=list, help_text="The files that conflict with the base.")
    landed_at = models.DateTimeField(null=True, blank=True)
    changed_at = models.DateTimeField(help_text="When its files were last seen to differ.")
    forecast = models.JSONField(default=dict, help_text="What the next forecast starts from.")

    def __str__(self) -> str:
        return f"outlook on {self.base}"


class Overlap(models.Model):
    """Two pieces of open work that would conflict. Each of the two has a row."""

    outlook = models.ForeignKey(Outlook, models.CASCADE, related_name="overlaps", db_index=False)
    other = models.ForeignKey(Outlook, models.CASCADE, related_name="+")
    files = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["outlook", "other"], name="one_overlap_per_pair")
        ]

    def __str__(self) -> str:
        return ", ".join(self.files)
