import hashlib
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import File, Form, Router, UploadedFile

from sessions_app.actions import attachments
from sessions_app.actions.answers import AttachmentAnswer
from sessions_app.web import pages
from sessions_app.web.api.bodies import Change

router = Router(tags=["messages"])


@router.post("/attachments", response=AttachmentAnswer)
def upload(
    request: HttpRequest, file: File[UploadedFile], op_id: Form[str | None] = None
) -> AttachmentAnswer:
    """Store a file, to be named in a message's `attachments`."""
    name = file.name or ""
    attachments.check_size(name, file.size or 0)
    content = file.read()
    digest = hashlib.sha256(content).hexdigest()
    return attachments.upload(Change(op_id=op_id).asker(request), name, digest, content=content)


@router.get("/attachments/{attachment_id}")
def download(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    return pages.attachment(request, attachment_id)
