import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from sessions_app.rules.attachments import file_name, image_type


class AttachmentManager(models.Manager["Attachment"]):
    def get_queryset(self) -> models.QuerySet["Attachment"]:
        return super().get_queryset().defer("content")

    def store(self, name: str, content: bytes, **origin: Any) -> "Attachment":
        described = {"name": file_name(name), "image_type": image_type(content)}
        return self.create(size=len(content), content=content, **described, **origin)


class Attachment(models.Model):
    """A user's upload, or an image from a tool. The database carries it between hosts."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    uploader = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    item = models.ForeignKey("Item", models.PROTECT, null=True, blank=True, related_name="+")
    name = models.TextField()
    image_type = models.CharField(max_length=16, blank=True)
    size = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    content = models.BinaryField()  # last, so that SQLite reads the rest without passing over it

    objects = AttachmentManager()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.id])
