from enum import StrEnum

from django.conf import settings
from django.db import models

from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Repository


class Role(StrEnum):
    VIEW = "view"
    OPERATE = "operate"


class Member(models.Model):
    """What one user may do in one repository. Staff need none."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=8, choices=choices(Role))

    class Meta:
        constraints = [
            one_of("role", Role, "role_is_known"),
            models.UniqueConstraint(fields=["user", "repository"], name="one_role_per_member"),
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.repository}"
