import uuid
from enum import StrEnum
from typing import Self

from django.db import models
from django.utils import timezone

from sessions_app.rules.lease import LEASE_TERM


class Host(models.Model):
    """A machine, known by an id in its data folder, so that renaming it changes nothing."""

    id = models.UUIDField(primary_key=True)
    name = models.TextField()
    sandbox_trouble = models.TextField(blank=True, default="", help_text="Why it has none, if so.")
    loopback_trouble = models.TextField(
        blank=True, default="", help_text="Why only checks can use its sandbox, if so."
    )

    def __str__(self) -> str:
        return self.name

    @property
    def mode_trouble(self) -> str:
        """Why no chat can be in Sandbox mode here, if so."""
        return self.sandbox_trouble or self.loopback_trouble


class WorkerState(StrEnum):
    """From best to worst. A host is as well off as its best worker."""

    ONLINE = "online"
    DRAINING = "draining"
    INCOMPATIBLE = "incompatible"
    UNREACHABLE = "unreachable"
    STOPPED = "stopped"


SERVING = (WorkerState.ONLINE, WorkerState.DRAINING)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def online(self) -> Self:
        return self.filter(stopped_at=None, heartbeat_at__gt=timezone.now() - LEASE_TERM)

    def serving(self) -> Self:
        return self.online().filter(incompatibility="")

    def taking(self) -> Self:
        return self.serving().filter(draining=False)


class Worker(models.Model):
    """One run of a worker process."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.CASCADE, related_name="workers")
    pid = models.IntegerField()
    version = models.TextField()
    incompatibility = models.TextField(blank=True, help_text="Why it takes no chats, if so.")
    capacity = models.IntegerField(default=0, help_text="Chats at once; 0 is no limit.")
    draining = models.BooleanField(default=False, help_text="It stops once it has no chats left.")
    agents = models.JSONField(default=list, help_text="The names of those that are installed.")
    memory_bytes = models.BigIntegerField(default=0)
    provider_memory = models.JSONField(default=dict, help_text="Bytes, by chat, children included.")
    clock_offset = models.FloatField(default=0, help_text="Seconds ahead of the database.")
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

    @property
    def state(self) -> WorkerState:
        if self.stopped_at:
            return WorkerState.STOPPED
        if self.heartbeat_at <= timezone.now() - LEASE_TERM:
            return WorkerState.UNREACHABLE
        if self.incompatibility:
            return WorkerState.INCOMPATIBLE
        return WorkerState.DRAINING if self.draining else WorkerState.ONLINE
