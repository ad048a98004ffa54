from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions.chats import comments, messages
from sessions_app.actions.chats.comments import Comment
from sessions_app.actions.chats.elements import Element, with_elements
from sessions_app.models import Message
from sessions_app.queries.serializers import MessageAnswer, serialize_message
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.shell.pages import find_chat

router = Router(tags=["messages"])


class Text(Change):
    text: str


class NewMessage(Text):
    attachments: list[UUID] = Field([], description="Ids from POST /attachments.")
    elements: list[Element] = Field([], description="Comments on elements of a preview.")
    epoch: int | None = Field(None, description="Refuse if the chat has been cleared since.")
    viewing: UUID | None = Field(None, description="The shell's: refuse if its page has moved on.")


class Comments(Change):
    comments: list[Comment] = Field(min_length=1)
    epoch: int | None = None
    viewing: UUID | None = None


class Editing(Schema):
    editor: UUID = Field(description="Made by the client, and the same for all of one edit.")
    open: bool = True


class Messages(TypedDict):
    messages: list[MessageAnswer]


@router.get("/chats/{chat_id}/messages", response=Messages)
@requires(Need.VIEW)
def list_messages(request: HttpRequest, chat_id: UUID) -> Messages:
    found = find_chat(chat_id).messages.prefetch_related("attachments").order_by("number")
    return {"messages": list(map(serialize_message, found))}


@router.post("/chats/{chat_id}/messages", response=MessageAnswer)
@requires(Need.OPERATE)
def send_message(request: HttpRequest, chat_id: UUID, body: NewMessage) -> MessageAnswer:
    """Answers once the message is stored. From then on it reaches the agent at most once."""
    requester, text = body.requester(request), with_elements(body.text, body.elements)
    return messages.send_message(
        requester, chat_id, text, body.attachments, epoch=body.epoch, viewing=body.viewing
    )


@router.post("/chats/{chat_id}/comments", response=MessageAnswer)
@requires(Need.OPERATE)
def send_comments(request: HttpRequest, chat_id: UUID, body: Comments) -> MessageAnswer:
    """Comments on lines, as one message that names each file and line and quotes its code."""
    requester = body.requester(request)
    return comments.send_comments(
        requester, chat_id, body.comments, epoch=body.epoch, viewing=body.viewing
    )


@router.get("/messages/{message_id}", response=MessageAnswer)
@requires(Need.VIEW)
def read_message(request: HttpRequest, message_id: UUID) -> MessageAnswer:
    return serialize_message(get_object_or_404(Message, id=message_id))


@router.patch("/messages/{message_id}", response=MessageAnswer)
@requires(Need.OPERATE)
def edit_message(request: HttpRequest, message_id: UUID, body: Text) -> MessageAnswer:
    """Only while it is queued."""
    return messages.edit_message(body.requester(request), message_id, body.text)


@router.post("/messages/{message_id}/editing", response=MessageAnswer)
@requires(Need.OPERATE)
def mark_editing(request: HttpRequest, message_id: UUID, body: Editing) -> MessageAnswer:
    """Hold a queued message back for 30 seconds, or with `open` false let it go."""
    act = messages.hold_for_editing if body.open else messages.end_editing
    act(message_id, body.editor)
    return read_message(request, message_id)


@router.post("/messages/{message_id}/withdraw", response=MessageAnswer)
@requires(Need.OPERATE)
def withdraw_message(
    request: HttpRequest, message_id: UUID, body: Change = NO_BODY
) -> MessageAnswer:
    return messages.withdraw_message(body.requester(request), message_id)


@router.post("/messages/{message_id}/send-now", response=MessageAnswer)
@requires(Need.OPERATE)
def send_message_now(
    request: HttpRequest, message_id: UUID, body: Change = NO_BODY
) -> MessageAnswer:
    """Let a paused message go, or have a queued one steer the running turn."""
    return messages.send_message_now(body.requester(request), message_id)


@router.post("/messages/{message_id}/retry", response=MessageAnswer)
@requires(Need.OPERATE)
def retry_message(request: HttpRequest, message_id: UUID, body: Change = NO_BODY) -> MessageAnswer:
    """Send a failed message's text as a new message, which is the answer."""
    return messages.retry_message(body.requester(request), message_id)


@router.post("/messages/{message_id}/dismiss", response=MessageAnswer)
@requires(Need.OPERATE)
def dismiss_message(
    request: HttpRequest, message_id: UUID, body: Change = NO_BODY
) -> MessageAnswer:
    return messages.dismiss_message(body.requester(request), message_id)
