from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema
from typing_extensions import TypedDict

from orca_web.platform.text import storable
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.chats import controls, requests
from sessions_app.actions.deleting import operations as deleting
from sessions_app.models import Chat, Operation, Request, Role, Worktree
from sessions_app.providers.events import ChatMode
from sessions_app.queries import serializers
from sessions_app.queries.serializers import ChatAnswer, ChatDetailAnswer, RequestAnswer, StopAnswer
from sessions_app.web.api.bodies import NO_BODY, Change
from sessions_app.web.shell import pages

router = Router(tags=["chats"])


class Options(Change):
    model: str | None = None
    effort: str | None = None
    permission_mode: ChatMode | None = None

    def options(self) -> dict[str, str]:
        return self.model_dump(include={"model", "effort", "permission_mode"}, exclude_none=True)


class NewChat(Options):
    worktree: UUID
    agent: str


class ChatChanges(Options):
    title: str | None = None
    archived: bool | None = None


class Stop(Change):
    force: bool = False


class Reply(Change):
    decision: requests.Choice = Field(description="`remember` allows, and stores `data.rule`.")
    answers: dict[str, str | list[str]] = Field({}, description="By the text of each question.")
    note: str = Field(
        "", description="For the agent. An approval takes one only if `data.note_with_allow`."
    )


class ChatPage(Schema):
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(200, ge=1, le=500)


class ItemPage(Schema):
    after: int | None = Field(None, ge=0, lt=2**31)
    before: int | None = Field(None, ge=0, lt=2**31)
    limit: int = Field(500, ge=1, le=500)


class Chats(TypedDict):
    chats: list[ChatAnswer]


class Items(TypedDict):
    items: list[serializers.ItemAnswer]


class Requests(TypedDict):
    requests: list[RequestAnswer]


PLAIN_STOP = Stop()


@router.get("/chats", response=Chats)
@requires(Need.NO_ROLE)
def list_chats(request: HttpRequest, page: Query[ChatPage]) -> Chats:
    """Most recently active first."""
    found = access_of(request).limit(Chat.objects.listed(), "worktree__repository")
    found = found.select_related("lease", "error_item").order_by("-last_activity_at")
    return {"chats": list(map(serializers.serialize_chat, found[page.offset :][: page.limit]))}


@router.post("/chats", response=ChatDetailAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def create_chat(request: HttpRequest, body: NewChat) -> ChatDetailAnswer:
    worktree = Worktree.objects.filter(id=body.worktree)
    access_of(request).require(Role.OPERATE, worktree, "repository")
    return controls.create_chat(body.requester(request), body.worktree, body.agent, body.options())


@router.get("/chats/{chat_id}", response=ChatDetailAnswer)
@requires(Need.VIEW)
def read_chat(request: HttpRequest, chat_id: UUID) -> ChatDetailAnswer:
    return serializers.serialize_chat_in_detail(pages.find_chat(chat_id))


@router.patch("/chats/{chat_id}", response=ChatDetailAnswer, url_name="chat")
@requires(Need.OPERATE)
def update_chat(request: HttpRequest, chat_id: UUID, body: ChatChanges) -> ChatDetailAnswer:
    return controls.update_chat(
        body.requester(request), chat_id, body.title, body.archived, body.options()
    )


@router.delete("/chats/{chat_id}", response=deleting.DeletionAnswer)
@requires(Need.OPERATE)
def delete_chat(
    request: HttpRequest, chat_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> deleting.DeletionAnswer:
    """For good, with all its text. Its agent is ended, and its worktree stays."""
    requester = body.or_in(query).requester(request)
    return deleting.once_cleaned_up(deleting.delete_chat(requester, chat_id))


@router.post("/chats/{chat_id}/stop", response=StopAnswer)
@requires(Need.OPERATE)
def stop_chat(request: HttpRequest, chat_id: UUID, body: Stop = PLAIN_STOP) -> StopAnswer:
    return controls.stop_chat(body.requester(request), chat_id, body.force)


@router.post("/chats/{chat_id}/start", response=ChatDetailAnswer)
@requires(Need.OPERATE)
def start_chat(request: HttpRequest, chat_id: UUID, body: Change = NO_BODY) -> ChatDetailAnswer:
    """Start the agent without sending anything."""
    return controls.start_chat(body.requester(request), chat_id)


@router.post("/chats/{chat_id}/dismiss-error", response=ChatDetailAnswer)
@requires(Need.OPERATE)
def dismiss_error(request: HttpRequest, chat_id: UUID, body: Change = NO_BODY) -> ChatDetailAnswer:
    return controls.dismiss_error(body.requester(request), chat_id)


@router.get("/chats/{chat_id}/items", response=Items)
@requires(Need.VIEW)
def list_items(request: HttpRequest, chat_id: UUID, page: Query[ItemPage]) -> Items:
    """Oldest first. With `after`, the first that follow that seq; otherwise the latest."""
    items = pages.find_chat(chat_id).shown_items.select_related("message", "parent")
    if page.before is not None:
        items = items.filter(seq__lt=page.before)
    if page.after is not None:
        found = list(items.filter(seq__gt=page.after).order_by("seq")[: page.limit])
    else:
        found = list(items.order_by("-seq")[: page.limit])[::-1]
    return {"items": list(map(serializers.serialize_item, found))}


@router.get("/chats/{chat_id}/items/{seq}/{slug:field}")
@requires(Need.VIEW)
def read_full_text(request: HttpRequest, chat_id: UUID, seq: int, field: str) -> HttpResponse:
    """As plain text, the whole of a field that the item's `data.clipped` names."""
    return pages.full_text(request, chat_id, seq, field)


@router.get("/chats/{chat_id}/requests", response=Requests)
@requires(Need.VIEW)
def list_requests(request: HttpRequest, chat_id: UUID) -> Requests:
    """The approvals, questions and plans that wait for an answer."""
    waiting = pages.find_chat(chat_id).requests.filter(awaited=True, state=Request.State.OPEN)
    waiting = waiting.select_related("item").order_by("item__seq")
    return {"requests": list(map(serializers.serialize_request, waiting))}


@router.post("/requests/{request_id}/answer", response=RequestAnswer)
@requires(Need.OPERATE)
def answer_request(request: HttpRequest, request_id: UUID, body: Reply) -> RequestAnswer:
    given = {text: [a] if isinstance(a, str) else a for text, a in body.answers.items()}
    return requests.answer(body.requester(request), request_id, body.decision, given, body.note)


@router.get("/operations/{path:op_id}", response=dict[str, Any], tags=["ledger"])
@requires(Need.NO_ROLE)
def read_operation(request: HttpRequest, op_id: str) -> Any:
    """The answer that this operation got, or 404 if it never took effect."""
    return get_object_or_404(Operation, user=request.user, op_id=storable(op_id)).answer
