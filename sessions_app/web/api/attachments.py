import hashlib
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import File, Form, Router, UploadedFile

from sessions_app.access import Need, requires
from sessions_app.actions.chats import attachments
from sessions_app.queries.serializers import AttachmentAnswer
from sessions_app.rules.attachments import MAX_BYTES
from sessions_app.web.api.bodies import Change
from sessions_app.web.shell import pages

router = Router(tags=["messages"])


@router.post("/attachments", response=AttachmentAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def upload(
    request: HttpRequest, file: File[UploadedFile], op_id: Form[str | None] = None
) -> AttachmentAnswer:
    """Store a file, to be named in a message's `attachments`."""
    if (file.size or 0) > MAX_BYTES:
        raise attachments.too_large()
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    requester = Change(op_id=op_id).requester(request)
    return attachments.upload(requester, file.name or "", digest, content=file)


@router.get("/attachments/{attachment_id}")
@requires(Need.VIEW)
def download(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    return pages.attachment(request, attachment_id)
