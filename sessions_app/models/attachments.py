import uuid
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.files import File
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from sessions_app.rules.attachments import file_name, image_type

PART_BYTES = 2**20


class AttachmentManager(models.Manager["Attachment"]):
    @transaction.atomic
    def store(self, name: str, content: "File[bytes] | bytes", **origin: Any) -> "Attachment":
        file = File(BytesIO(content)) if isinstance(content, bytes) else content
        kind = image_type(next(iter(file.chunks()), b""))
        attachment = self.create(name=file_name(name), image_type=kind, size=file.size, **origin)
        for part in file.chunks(PART_BYTES):
            attachment.parts.create(content=part)
        return attachment


class Attachment(models.Model):
    """A user's upload, or an image from a tool. The database carries it between hosts."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    uploader = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    item = models.ForeignKey("Item", models.CASCADE, null=True, blank=True, related_name="+")
    name = models.TextField()
    image_type = models.CharField(max_length=16, blank=True)
    size = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    objects = AttachmentManager()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.id])

    def read(self) -> bytes:
        whole = BytesIO()
        whole.writelines(self.parts.order_by("id").values_list("content", flat=True).iterator(1))
        return whole.getvalue()


class AttachmentPart(models.Model):
    """A database driver copies a value several times over, so a large file goes in parts."""

    attachment = models.ForeignKey(Attachment, models.CASCADE, related_name="parts")
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"part of {self.attachment_id}"
