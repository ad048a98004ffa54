"""How things are described to clients. The ledger stores these, so a new field is NotRequired."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from sessions_app.git.bases import Base
from sessions_app.models import (
    Attachment,
    Chat,
    HostJob,
    Item,
    Message,
    Repository,
    Request,
    Stoppage,
    Worktree,
)
from sessions_app.providers.agents import Agent
from sessions_app.queries import problems
from sessions_app.rules.domains import still_refused
from sessions_app.rules.problems import Problem
from sessions_app.rules.status import Status


class AgentAnswer(TypedDict):
    name: str
    label: str
    protocol: str
    command: str
    arguments: list[str]
    environment: list[str]  # the names alone


class WorktreeAnswer(TypedDict):
    id: str
    repo: str
    path: str
    branch: str
    state: NotRequired[str]
    when_done: NotRequired[str]
    sandboxed: NotRequired[bool]


class BasesAnswer(TypedDict):
    bases: list[Base]
    fetched_at: str | None
    fetch_error: str | None


class RepositoryAnswer(TypedDict):
    id: str
    host: str
    name: str
    path: str
    kind: str
    lands_by: NotRequired[str]
    push_after_landing: NotRequired[bool]
    remove_after_landing: NotRequired[bool]
    branch_prefix: NotRequired[str]
    setup_command: NotRequired[str]
    check_command: NotRequired[str]
    run_commands: NotRequired[dict[str, str]]
    check_folders: NotRequired[list[str]]
    check_ports: NotRequired[list[int]]
    unsandboxed_checks: NotRequired[bool]
    allowed_domains: NotRequired[list[str]]
    refused_domains: NotRequired[list[str]]
    sandbox_required: NotRequired[bool]
    worktrees: list[WorktreeAnswer]


class JobAnswer(TypedDict):
    id: str
    kind: str
    state: str
    worktree: str
    chat: str | None
    result: dict[str, Any]
    output: str
    error: str | None
    cancelled: NotRequired[bool]  # an answer from the ledger may be older than this field


class ProblemAnswer(TypedDict):
    code: str
    kind: str
    message: str
    owner_verdict: str


class ChatAnswer(TypedDict):
    id: str
    worktree: str
    agent: str
    title: str
    status: str
    supervision: str | None
    phase: str | None
    pid: int | None
    fence: int
    epoch: int
    revision: int
    owner_verdict: str
    error: ProblemAnswer | None
    stopping: bool
    unread: bool
    archived: bool
    last_activity_at: str
    saved_options: dict[str, str]
    reported_options: dict[str, str]


class StoppageAnswer(TypedDict):
    agent: str
    resets_at: str | None
    goes_on_at: str | None


class ChatDetailAnswer(ChatAnswer):
    stoppage: StoppageAnswer | None
    queued: int
    waiting_on: ProblemAnswer | None


class AttachmentAnswer(TypedDict):
    id: str
    name: str
    size: int
    image: bool


class MessageAnswer(TypedDict):
    id: str
    chat: str
    op_id: str
    origin: NotRequired[str]
    text: str
    attachments: list[AttachmentAnswer]
    state: str
    cause: str | None
    cause_code: str | None
    paused: bool
    retry_of: str | None
    accepted_at: str
    written_at: str | None
    settled_at: str | None


class StopAnswer(ChatDetailAnswer):
    withdrawn: list[MessageAnswer]


class ItemAnswer(TypedDict):
    seq: int
    kind: str
    state: str
    text: str
    revision: int
    parent: int | None
    message: str | None
    data: dict[str, Any]
    created_at: str


class RequestAnswer(TypedDict):
    id: str
    chat: str
    kind: str
    state: str
    text: str
    data: dict[str, Any]
    decision: str | None
    answers: dict[str, list[str]]


def shown_state(chat: Chat) -> tuple[str, Problem | None]:
    """Status and error. Without word from its worker, we no longer claim that a chat works."""
    active = chat.status in (Status.WORKING, Status.NEEDS_INPUT)
    if active and (unheard := problems.silence(chat)):
        return Status.ERROR, unheard
    return chat.status, chat.problem


def serialize_agent(agent: Agent) -> AgentAnswer:
    return {
        "name": agent.name,
        "label": agent.label,
        "protocol": agent.protocol.name,
        "command": agent.command,
        "arguments": list(agent.arguments),
        "environment": [name for name, _value in agent.variables],
    }


def serialize_worktree(worktree: Worktree) -> WorktreeAnswer:
    return {
        "id": str(worktree.id),
        "repo": str(worktree.repository_id),
        "path": worktree.path,
        "branch": worktree.branch,
        "state": worktree.state,
        "when_done": worktree.when_done,
        "sandboxed": worktree.is_confined,
    }


def serialize_bases(repository: Repository) -> BasesAnswer:
    return {
        "bases": [Base(**base) for base in repository.bases],
        "fetched_at": repository.fetched_at.isoformat() if repository.fetched_at else None,
        "fetch_error": repository.fetch_error or None,
    }


def serialize_job(job: HostJob) -> JobAnswer:
    return {
        "id": str(job.id),
        "kind": job.kind,
        "state": job.state,
        "worktree": str(job.target.id),
        "chat": str(job.chat_id) if job.chat_id else None,
        "result": job.result,
        "output": job.output,
        "error": job.error or None,
        "cancelled": job.cancelled,
    }


def serialize_repository(repository: Repository) -> RepositoryAnswer:
    worktrees = sorted(repository.worktrees.all(), key=lambda worktree: worktree.created_at)
    unlisted = (Worktree.State.FAILED, Worktree.State.REMOVED)
    return {
        "id": str(repository.id),
        "host": repository.host.name,
        "name": repository.name,
        "path": repository.path,
        "kind": repository.kind,
        "lands_by": repository.lands_by,
        "push_after_landing": repository.push_after_landing,
        "remove_after_landing": repository.remove_after_landing,
        "branch_prefix": repository.branch_prefix,
        "setup_command": repository.setup_command,
        "check_command": repository.check_command,
        "run_commands": repository.run_commands,
        "check_folders": repository.check_folders,
        "check_ports": repository.check_ports,
        "unsandboxed_checks": repository.unsandboxed_checks,
        "allowed_domains": repository.allowed_domains,
        "refused_domains": still_refused(repository.refused_domains, repository.allowed_domains),
        "sandbox_required": repository.sandbox_required,
        "worktrees": [serialize_worktree(w) for w in worktrees if w.state not in unlisted],
    }


def serialize_chat(chat: Chat) -> ChatAnswer:
    status, problem = shown_state(chat)
    return {
        "id": str(chat.id),
        "worktree": str(chat.worktree_id),
        "agent": chat.agent,
        "title": chat.title,
        "status": status,
        "supervision": chat.supervision or None,
        "phase": chat.lease.phase or None,
        "pid": chat.lease.pid,
        "fence": chat.lease.fence,
        "epoch": chat.epoch,
        "revision": chat.revision,
        "owner_verdict": chat.lease.verdict,
        "error": _serialize_problem(problem),
        "stopping": chat.stop_requested_at is not None,
        "unread": chat.unread,
        "archived": chat.archived_at is not None,
        "last_activity_at": chat.last_activity_at.isoformat(),
        "saved_options": chat.saved_options,
        "reported_options": chat.reported_options,
    }


def serialize_chat_in_detail(chat: Chat) -> ChatDetailAnswer:
    queued = chat.messages.queued().count()
    waiting_on = _serialize_problem(problems.obstacle(chat)) if queued else None
    stoppage = _serialize_stoppage(chat.stoppage) if chat.stoppage else None
    return {
        **serialize_chat(chat),
        "queued": queued,
        "waiting_on": waiting_on,
        "stoppage": stoppage,
    }


def _serialize_stoppage(stoppage: Stoppage) -> StoppageAnswer:
    return {
        "agent": stoppage.agent,
        "resets_at": stoppage.resets_at.isoformat() if stoppage.resets_at else None,
        "goes_on_at": stoppage.goes_on_at.isoformat() if stoppage.goes_on_at else None,
    }


def serialize_attachment(attachment: Attachment) -> AttachmentAnswer:
    return {
        "id": str(attachment.id),
        "name": attachment.name,
        "size": attachment.size,
        "image": bool(attachment.image_type),
    }


def serialize_message(
    message: Message, attached: Iterable[Attachment] | None = None
) -> MessageAnswer:
    attached = message.attachments.all() if attached is None else attached
    return {
        "id": str(message.id),
        "chat": str(message.chat_id),
        "op_id": message.op_id,
        "origin": message.origin,
        "text": message.text,
        "attachments": list(map(serialize_attachment, attached)),
        "state": message.state,
        "cause": message.cause or None,
        "cause_code": message.cause_code or None,
        "paused": message.paused,
        "retry_of": str(message.retry_of_id) if message.retry_of_id else None,
        "accepted_at": message.accepted_at.isoformat(),
        "written_at": _serialize_time(message.written_at),
        "settled_at": _serialize_time(message.settled_at),
    }


def serialize_item(item: Item) -> ItemAnswer:
    output = item.data.get("output")
    return {
        "seq": item.seq,
        "kind": item.kind,
        "state": item.message.state if item.message else item.state,
        "text": f"{item.text}\n{output}" if output else item.text,
        "revision": item.revision,
        "parent": item.parent.seq if item.parent else None,
        "message": str(item.message_id) if item.message_id else None,
        "data": item.data,
        "created_at": item.created_at.isoformat(),
    }


def serialize_request(request: Request) -> RequestAnswer:
    return {
        "id": str(request.id),
        "chat": str(request.chat_id),
        "kind": request.kind,
        "state": request.state,
        "text": request.item.text,
        "data": request.item.data,
        "decision": request.decision or None,
        "answers": request.answers,
    }


def _serialize_problem(problem: Problem | None) -> ProblemAnswer | None:
    if problem is None:
        return None
    return {
        "code": problem.code,
        "kind": problem.kind,
        "message": problem.text,
        "owner_verdict": problem.owner_verdict,
    }


def _serialize_time(time: datetime | None) -> str | None:
    return time.isoformat() if time else None
