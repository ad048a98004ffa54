import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.models.repositories import Repository
from sessions_app.models.workers import Host, Worker


class Clone(models.Model):
    """A repository on its way to a host. It ends with the repository, or with an error."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.PROTECT, related_name="clones")
    url = models.TextField()
    path = models.TextField()
    worker = models.ForeignKey(Worker, models.PROTECT, null=True, blank=True, related_name="+")
    repository = models.ForeignKey(
        Repository, models.PROTECT, null=True, blank=True, related_name="+"
    )
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["host", "path"], condition=Q(ended_at=None), name="one_clone_per_folder"
            )
        ]

    def __str__(self) -> str:
        return self.url
