from django.conf import settings
from django.db import models

from sessions_app.models.repositories import Repository


class Preference(models.Model):
    """How one user last started work in one repository. What they allow is never another's."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="preferences")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    choices = models.JSONField(default=dict, help_text="The agent, its options and `when_done`.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "repository"], name="one_preference_per_user")
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.repository}"
