from django.conf import settings
from django.db import models
from django.utils import timezone

MAX_OP_ID = 64


class Operation(models.Model):
    """A request that changed something. It commits with its effect.

    It is never deleted. If what it was about is, it loses its fingerprint and its answer.
    """

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    op_id = models.CharField(max_length=MAX_OP_ID)
    kind = models.CharField(max_length=40)
    fingerprint = models.CharField(max_length=64)
    chat = models.ForeignKey("Chat", models.SET_NULL, null=True, related_name="operations")
    answer = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    erased_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "op_id"], name="one_effect_per_op_id")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.op_id}"
