"""Files that go with a message. One is uploaded first, and then named by the send."""

from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus
from uuid import UUID

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Attachment, Operation
from sessions_app.queries.serializers import AttachmentAnswer, serialize_attachment
from sessions_app.rules.attachments import MAX_BYTES, MAX_PER_MESSAGE
from sessions_app.rules.refusals import BadInput, Refusal

UNSENT_KEPT_FOR = timedelta(days=30)


def too_large() -> Refusal:
    message = _("The file is too large: an attachment holds up to %(limit)d MB.")
    message %= {"limit": MAX_BYTES // 2**20}
    return Refusal("attachment_too_large", message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


@operation
def upload(asked: Operation, name: str, digest: str, *, content: "File[bytes]") -> AttachmentAnswer:
    """`digest` stands for the content in the ledger."""
    with transaction.atomic():
        unsent = Attachment.objects.filter(uploader=asked.user, messages=None)
        unsent.filter(created_at__lt=timezone.now() - UNSENT_KEPT_FOR).delete()
        stored = Attachment.objects.store(name, content, uploader=asked.user)
        return record(asked, serialize_attachment(stored))


def find_uploads(user: User, ids: Sequence[UUID]) -> list[Attachment]:
    if len(ids) > MAX_PER_MESSAGE:
        message = _("A message holds up to %(limit)d attachments.") % {"limit": MAX_PER_MESSAGE}
        raise BadInput("too_many_attachments", message)
    found = list(Attachment.objects.filter(uploader=user, id__in=ids)) if ids else []
    if len(found) < len(set(ids)):
        message = _("An attachment is no longer stored. Remove it and attach it again.")
        raise BadInput("attachment_missing", message)
    return found
