"""Taking and giving up the right to run a chat's provider."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from sessions_app import notifications
from sessions_app.actions.chats.journal import clear_problem
from sessions_app.actions.transaction import call_worker, changing, changing_as_owner, in_lock_order
from sessions_app.actions.worktrees.ports import port_variables
from sessions_app.models import Chat, Lease, Worker, Worktree, job_holding
from sessions_app.models.chats import ChatQuerySet
from sessions_app.providers.agents import Agent
from sessions_app.providers.events import PermissionMode
from sessions_app.queries import capacity, sandbox_policy
from sessions_app.rules.lease import LEASE_TERM, Claim, LeaseMove, ProviderPhase
from sessions_app.rules.problems import Code
from sessions_app.rules.sandbox import SANDBOX
from sessions_app.supervision import supervisor


@dataclass(frozen=True)
class Reservation:
    """A claim, with all that it takes to spawn the provider."""

    claim: Claim
    mark: str
    agent: Agent
    folder: str
    folder_error: str
    variables: dict[str, str]  # its worktree's
    permission_mode: PermissionMode
    worktree: Worktree
    sandboxed_in: Worktree | None  # with its repository
    resume: str
    snapshots_of: UUID | None  # its worktree's id, unless that is a plain folder
    has_tools: bool
    instructions: str  # of a reviewer, which is confined to our tools


def worker_mark(worker_id: UUID) -> str:
    """How the mark of each of this worker's providers begins."""
    return f"AGENT_RUN_{worker_id.hex}_"


def git_mark(worker_id: UUID) -> str:
    return worker_mark(worker_id) + "git"


def want_start(chat: Chat) -> None:
    if chat.lease.released:
        chat.start_wanted_at = timezone.now()
        call_worker(chat)


def outdate_providers(chats: ChatQuerySet) -> None:
    for chat_id in in_lock_order(chats.with_provider()):
        with changing(chat_id) as chat:
            chat.provider_outdated = True
            call_worker(chat)


def reserve(chat_id: UUID, worker_id: UUID, boot_id: str) -> Reservation | None:
    """Take the lease, if it is free and something wants a provider. This uses up that want."""
    worker = Worker.objects.get(id=worker_id)
    if not capacity.has_room_for(worker, chat_id):
        for other in capacity.workers_with_room(worker.host_id):
            notifications.wake(other.id)  # the wake that we took was for any worker of the host
        return None
    # Before the chat is locked, since this may lock the host.
    worktree = Worktree.objects.filter(chats=chat_id).first()
    variables = port_variables(worktree) if worktree else {}
    with changing(chat_id) as chat:
        lease, now = chat.lease, timezone.now()
        if not lease.released or job_holding(chat):
            return None  # it still needs a worker
        # A wish left over from before a restart of the server must not spawn anything.
        wished = chat.start_wanted_at is not None and now - chat.start_wanted_at < LEASE_TERM
        chat.needs_worker, chat.start_wanted_at = False, None
        wanted = (wished and not chat.worktree.is_gone) or chat.messages.due().exists()
        if chat.archived_at or not wanted:
            return None

        lease.state, lease.worker_id, lease.boot_id = (
            LeaseMove.RESERVE.after(lease.state),
            worker_id,
            boot_id,
        )
        lease.fence += 1
        lease.sandboxed = chat.wants_sandbox
        # Stored before the spawn, so that a worker killed in mid-spawn leaves a way to find it.
        lease.mark = worker_mark(worker_id) + uuid4().hex[:12]
        lease.expires_at, lease.changed_at = now + LEASE_TERM, now
        lease.save()

        chat.messages.due().filter(start_at=None).update(start_at=now)
        if not chat.conversation_begun:
            chat.conversation_id = ""
        chat.unapplied_options = sorted(set(chat.saved_options) - {"permission_mode"})
        chat.skipped_options, chat.reported_options = [], {}
        chat.provider_outdated = False
        snapshots = chat.worktree.repository.is_git and not chat.is_reviewer
        mode = chat.saved_options["permission_mode"]
        return Reservation(
            claim=Claim(chat.id, lease.fence),
            mark=lease.mark,
            agent=chat.profile,
            folder=chat.worktree.path,
            folder_error=chat.worktree.error or sandbox_policy.start_trouble(chat),
            variables=variables,
            permission_mode="full" if mode == SANDBOX else mode,
            worktree=chat.worktree,
            sandboxed_in=chat.worktree if mode == SANDBOX else None,
            resume=chat.conversation_id,
            snapshots_of=chat.worktree_id if snapshots else None,
            has_tools=chat.has_tools,
            instructions=supervisor().instructions(chat) if chat.is_reviewer else "",
        )


def go_live(claim: Claim, pid: int, pid_started: float) -> None:
    with changing_as_owner(claim) as chat:
        lease = chat.lease
        lease.state, lease.phase = LeaseMove.GO_LIVE.after(lease.state), ProviderPhase.STARTING
        lease.pid, lease.pid_started = pid, pid_started
        lease.save()


def list_tools(claim: Claim) -> list[dict[str, Any]]:
    """Noted, since an agent that cannot reach our tools may go on without a word."""
    with changing_as_owner(claim) as chat:
        chat.tools_fence = claim.fence
        return supervisor().tools(chat)


def finish_start(chat: Chat) -> None:
    chat.lease.phase, chat.lease.changed_at = ProviderPhase.READY, timezone.now()
    chat.lease.save()
    if chat.problem and chat.problem.code == Code.START_FAILED:
        clear_problem(chat)


def release(chat: Chat) -> None:
    state = LeaseMove.RELEASE.after(chat.lease.state)
    chat.lease = Lease(chat=chat, state=state, fence=chat.lease.fence + 1)
    chat.lease.save(force_update=True)
