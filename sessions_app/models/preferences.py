import secrets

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


def new_push_key() -> str:
    """Any number of 255 bits is a private key on the curve of Web Push."""
    return f"{secrets.randbits(255):x}"


class UserSettings(models.Model):
    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    goes_on_after_limits = models.BooleanField(default=False)
    push_key = models.TextField(default=new_push_key, editable=False)

    class Meta:
        verbose_name_plural = "user settings"

    def __str__(self) -> str:
        return str(self.user)
