import hashlib
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import File, Form, Router, UploadedFile

from sessions_app.actions import attachments
from sessions_app.actions.answers import AttachmentAnswer
from sessions_app.rules.attachments import MAX_BYTES
from sessions_app.web import pages
from sessions_app.web.api.bodies import Change

router = Router(tags=["messages"])


@router.post("/attachments", response=AttachmentAnswer)
def upload(
    request: HttpRequest, file: File[UploadedFile], op_id: Form[str | None] = None
) -> AttachmentAnswer:
    """Store a file, to be named in a message's `attachments`."""
    if (file.size or 0) > MAX_BYTES:
        raise attachments.too_large()
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    asker = Change(op_id=op_id).asker(request)
    return attachments.upload(asker, file.name or "", digest, content=file)


@router.get("/attachments/{attachment_id}")
def download(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    return pages.attachment(request, attachment_id)
