import uuid
from typing import Self

from django.db import models
from django.utils import timezone

from sessions_app.rules.lease import LEASE_TERM


class Host(models.Model):
    """A machine, known by an id in its data folder, so that renaming it changes nothing."""

    id = models.UUIDField(primary_key=True)
    name = models.TextField()
    sandbox_trouble = models.TextField(blank=True, default="", help_text="Why it has none, if so.")

    def __str__(self) -> str:
        return self.name


class WorkerQuerySet(models.QuerySet["Worker"]):
    def online(self) -> Self:
        return self.filter(stopped_at=None, heartbeat_at__gt=timezone.now() - LEASE_TERM)

    def serving(self) -> Self:
        return self.online().filter(incompatibility="")


class Worker(models.Model):
    """One run of a worker process."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.PROTECT, related_name="workers")
    pid = models.IntegerField()
    version = models.TextField()
    incompatibility = models.TextField(blank=True, help_text="Why it takes no chats, if so.")
    started_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(default=timezone.now)
    stopped_at = models.DateTimeField(null=True, blank=True)

    objects = WorkerQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["host"], condition=models.Q(stopped_at=None), name="running_workers"
            )
        ]

    def __str__(self) -> str:
        return f"{self.host} (pid {self.pid})"
