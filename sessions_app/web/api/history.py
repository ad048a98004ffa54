from typing import Literal, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from ninja import Field, Query, Router, Schema
from typing_extensions import TypedDict

from orca_web.platform.text import storable
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.chats import forking, importing, rewinding
from sessions_app.actions.jobs import outcome_of
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.queries import host_calls, sandbox_policy, search
from sessions_app.queries.conversations import FoundConversation
from sessions_app.queries.serializers import JobAnswer
from sessions_app.web.api.bodies import Change
from sessions_app.web.chat import export
from sessions_app.web.shell.pages import find_chat

router = Router(tags=["history"])


class Rewind(Change):
    what: rewinding.What = "both"
    overwrite: bool = Field(default=False, description="Even files that others changed since.")


class Fork(Change):
    message: UUID | None = Field(
        default=None, description="From just before this one; else from the end."
    )
    worktree_name: str | None = Field(default=None, description="To make a new worktree for it.")


class Import(Change):
    agent: str
    conversation: str


class Search(Schema):
    q: str = Field(max_length=500)
    limit: int = Field(50, ge=1, le=200)
    before: int | None = Field(
        None, ge=1, lt=2**62, description="A hit's `cursor`, for older ones."
    )


class Conversations(TypedDict):
    conversations: list[FoundConversation]


class HitAnswer(TypedDict):
    chat: str
    title: str
    seq: int
    kind: str
    excerpt: str
    cursor: int


class Hits(TypedDict):
    hits: list[HitAnswer]


class TerminalCommand(TypedDict):
    command: str
    variables: list[str]


BOTH, FROM_THE_END = Rewind(), Fork()


@router.post("/messages/{message_id}/rewind", response=JobAnswer)
@requires(Need.OPERATE)
def rewind(request: HttpRequest, message_id: UUID, body: Rewind = BOTH) -> JobAnswer:
    """To just before this message."""
    return outcome_of(
        rewinding.rewind(body.requester(request), message_id, body.what, body.overwrite)
    )


@router.post("/chats/{chat_id}/fork", response=JobAnswer)
@requires(Need.OPERATE)
def fork(request: HttpRequest, chat_id: UUID, body: Fork = FROM_THE_END) -> JobAnswer:
    """The job's `chat` is the new one."""
    return outcome_of(
        forking.fork(body.requester(request), chat_id, body.message, body.worktree_name)
    )


@router.get("/repos/{repository_id}/conversations", response=Conversations)
@requires(Need.OPERATE)
def list_conversations(request: HttpRequest, repository_id: UUID) -> Conversations:
    """Those begun in an agent's own CLI, in one of the repository's worktrees."""
    repository = find_repository(repository_id)
    sandbox_policy.require_may_import(cast(User, request.user), repository)
    return {"conversations": host_calls.find_conversations.ask(repository.host, repository.id)}


@router.post("/repos/{repository_id}/imports", response=JobAnswer)
@requires(Need.OPERATE)
def import_conversation(request: HttpRequest, repository_id: UUID, body: Import) -> JobAnswer:
    """The job's `chat` is the same however often it is imported."""
    which = (body.agent, storable(body.conversation))
    return outcome_of(importing.import_conversation(body.requester(request), repository_id, *which))


@router.get("/chats/{chat_id}/export")
@requires(Need.VIEW)
def export_chat(
    request: HttpRequest, chat_id: UUID, format: Literal["markdown", "json"] = "markdown"
) -> HttpResponse:
    chat = find_chat(chat_id)
    name = slugify(chat.title, allow_unicode=True)[:60] or "chat"
    if format == "json":
        pretty = {"indent": 2, "ensure_ascii": False}
        response: HttpResponse = JsonResponse(export.as_data(chat), json_dumps_params=pretty)
    else:
        markdown = export.as_markdown(chat)
        response = HttpResponse(markdown, content_type="text/markdown; charset=utf-8")
    name += ".json" if format == "json" else ".md"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


@router.get("/chats/{chat_id}/terminal-command", response=TerminalCommand)
@requires(Need.OPERATE)
def read_terminal_command(request: HttpRequest, chat_id: UUID) -> TerminalCommand:
    """`variables` names those of the profile that may be secret, and are left out."""
    return export.terminal_command(find_chat(chat_id))


@router.get("/search", response=Hits)
@requires(Need.NO_ROLE)
def search_chats(request: HttpRequest, query: Query[Search]) -> Hits:
    """Items that have every word, latest first."""
    hits = search.search(access_of(request), query.q, query.limit, query.before)
    return {"hits": list(map(_serialize_hit, hits))}


def _serialize_hit(hit: search.Hit) -> HitAnswer:
    item = hit.item
    return {
        "chat": str(item.chat_id),
        "title": item.chat.title,
        "seq": item.seq,
        "kind": item.kind,
        "excerpt": hit.before + hit.match + hit.after,
        "cursor": item.id,
    }
