"""Trusting a worktree again, in which a sandboxed agent has worked."""

from uuid import UUID

from django.db import transaction
from django.db.models import Q

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.terminals import announce_tabs
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Operation, Worktree
from sessions_app.queries.serializers import WorktreeAnswer, serialize_worktree
from sessions_app.rules.lease import LeaseState
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.sandbox import SANDBOX


@operation
@transaction.atomic
def trust_worktree(asked: Operation, worktree_id: UUID) -> WorktreeAnswer:
    # First, so that a chat that is entering the mode either is seen below, or marks it again.
    Worktree.objects.filter(id=worktree_id).update(sandboxed=False)
    worktree = find_worktree(worktree_id)
    require_trustable(worktree)
    add_job(kind=job_kinds.TRUST, worktree=worktree)
    announce_tabs(worktree.id)
    return record(asked, serialize_worktree(worktree))


def require_trustable(worktree: Worktree) -> None:
    if worktree.repository.sandbox_required:
        message = _("Staff require the sandbox in this repository, so no worktree can be trusted.")
        raise Refusal("sandbox_required", message)
    chosen = Q(saved_options__permission_mode=SANDBOX, archived_at=None)
    running = Q(lease__sandboxed=True) & ~Q(lease__state=LeaseState.RELEASED)
    chats = worktree.chats.listed()
    if chat := chats.filter(chosen).first():
        message = _("“%(chat)s” is in the sandbox. Give it another mode or archive it first.")
        raise Refusal("sandbox_in_use", message % {"chat": chat})
    if chat := chats.filter(running).first():
        message = _("“%(chat)s” has yet to leave the sandbox. Try again once it has stopped.")
        raise Refusal("sandbox_in_use", message % {"chat": chat})
