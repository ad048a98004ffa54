from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices
from sessions_app.models.workers import Worker
from sessions_app.rules.lease import LeaseState, OwnerVerdict, ProviderPhase, owner_verdict

_OWNED = Q(worker__isnull=False, expires_at__isnull=False) & ~Q(mark="")
_NO_PROCESS = Q(pid=None, pid_started=None, phase="")


class Lease(models.Model):
    """The right to run a chat's provider. Each chat has exactly one, for life."""

    chat = models.OneToOneField(Chat, models.CASCADE, primary_key=True, related_name="lease")
    state = models.CharField(
        max_length=8, choices=choices(LeaseState), default=LeaseState.RELEASED.value
    )
    fence = models.BigIntegerField(
        default=0, help_text="Goes up with each reservation and release."
    )
    worker = models.ForeignKey(
        Worker, models.RESTRICT, null=True, blank=True, related_name="leases"
    )
    expires_at = models.DateTimeField(null=True, blank=True)
    mark = models.TextField(
        blank=True, help_text="The variable that the provider's processes bear."
    )
    boot_id = models.TextField(blank=True)
    pid = models.IntegerField(null=True, blank=True)
    pid_started = models.FloatField(null=True, blank=True)
    phase = models.CharField(max_length=8, choices=choices(ProviderPhase), blank=True)
    sandboxed = models.BooleanField(default=False, help_text="Its latest provider was confined.")
    last_sync = models.UUIDField(null=True, blank=True)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=(Q(state="released", worker=None, expires_at=None, mark="") & _NO_PROCESS)
                | (Q(state="reserved") & _OWNED & _NO_PROCESS)
                | (
                    Q(state="live", pid__isnull=False, pid_started__isnull=False)
                    & Q(phase__in=["starting", "ready"])
                    & _OWNED
                ),
                name="lease_fields_match_its_state",
            )
        ]

    def __str__(self) -> str:
        return f"{self.state} at fence {self.fence}"

    @property
    def released(self) -> bool:
        return self.state == LeaseState.RELEASED

    @property
    def starting(self) -> bool:
        return not self.released and self.phase != ProviderPhase.READY

    @property
    def verdict(self) -> OwnerVerdict:
        return owner_verdict(self.state, self.expires_at, timezone.now())
