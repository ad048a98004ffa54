"""Keeping what we show of a worktree true to its folder: its presence, branch and changed lines."""

from datetime import datetime
from uuid import UUID

from django.db import transaction

from sessions_app import job_kinds
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.provider.leases import outdate_providers
from sessions_app.actions.transaction import announce
from sessions_app.models import Chat, HostJob, Message, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.worktrees import WorktreeMove

WATCHED = (Worktree.State.READY, Worktree.State.MISSING)


def measure_soon(worktree: Worktree) -> None:
    """All of a host's share one key, so that measuring takes one thread at most."""
    if worktree.repository.is_git or worktree.files_identity:
        job = {"kind": job_kinds.DIFF_STATS, "arguments": {"worktree": str(worktree.id)}}
        if not HostJob.objects.filter(state=HostJobState.WAITING, **job).exists():
            add_job(host_id=worktree.repository.host_id, key=job_kinds.DIFF_STATS, **job)


def store_measure(worktree_id: UUID, **measure: object) -> None:
    if Worktree.objects.filter(id=worktree_id).exclude(**measure).update(**measure):
        announce(worktree_id)


def store_tree_after(message_id: UUID, tree: str, *, measure: bool) -> None:
    Message.objects.filter(id=message_id).update(tree_after=tree)
    if measure and (worktree := Worktree.objects.filter(chats__messages=message_id).first()):
        measure_soon(worktree)


@transaction.atomic
def store_unprompted_turn(message_id: UUID, at: datetime, before: str, after: str) -> None:
    message = Message.objects.select_for_update().filter(id=message_id).first()
    if message is None:  # its chat has been deleted
        return
    message.unprompted_turns.append({"at": at.isoformat(), "before": before, "after": after})
    message.save(update_fields=["unprompted_turns"])


def watched_worktrees(host_id: UUID) -> list[Worktree]:
    in_our_hands = HostJob.objects.open().filter(kind__in=[job_kinds.REMOVE, job_kinds.RECREATE])
    found = Worktree.objects.filter(repository__host=host_id, state__in=WATCHED)
    return list(found.exclude(id__in=in_our_hands.values("worktree")).select_related("repository"))


@transaction.atomic
def store_presence(worktree_id: UUID, present: bool) -> None:
    move = WorktreeMove.REAPPEAR if present else WorktreeMove.VANISH
    if move_rows(Worktree.objects.filter(id=worktree_id), move, saved={}):
        # A process stays in the folder that it started in, even if another takes its name.
        outdate_providers(Chat.objects.filter(worktree=worktree_id))
        announce(worktree_id)
