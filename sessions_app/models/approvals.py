import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Repository
from sessions_app.rules.approvals import RuleKind


class RememberedApproval(models.Model):
    """A call that any of a repository's agents may make unasked."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="approvals")
    kind = models.CharField(max_length=8, choices=choices(RuleKind))
    subject = models.TextField(blank=True)
    creator = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            one_of("kind", RuleKind, "approval_kind_is_known"),
            models.UniqueConstraint(
                fields=["repository", "kind", "subject"], name="one_row_per_approval"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}".strip()
