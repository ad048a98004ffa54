"""Keeping what we show of a worktree true to its folder: its presence, branch and changed lines."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db import transaction

from sessions_app import bells
from sessions_app.actions.leases import outdate_providers
from sessions_app.actions.repositories import announce
from sessions_app.models import Chat, Message, Worktree, WorktreeJob
from sessions_app.rules.jobs import JobKind

WATCHED = (Worktree.State.READY, Worktree.State.MISSING)


def measure_soon(worktree: Worktree) -> None:
    if worktree.repository.is_git:
        host_id = worktree.repository.host_id
        transaction.on_commit(partial(bells.send_task, host_id, "measure", str(worktree.id)))


def store_measure(worktree_id: UUID, **measure: object) -> None:
    if Worktree.objects.filter(id=worktree_id).exclude(**measure).update(**measure):
        announce(worktree_id)


def store_tree_after(message_id: UUID, tree: str, *, measure: bool) -> None:
    Message.objects.filter(id=message_id).update(tree_after=tree)
    if measure:
        measure_soon(Worktree.objects.get(chats__messages=message_id))


@transaction.atomic
def store_unprompted_turn(message_id: UUID, at: datetime, before: str, after: str) -> None:
    message = Message.objects.select_for_update().get(id=message_id)
    message.unprompted_turns.append({"at": at.isoformat(), "before": before, "after": after})
    message.save(update_fields=["unprompted_turns"])


def watched_worktrees(host_id: UUID) -> list[Worktree]:
    in_our_hands = WorktreeJob.objects.open().filter(kind__in=[JobKind.REMOVE, JobKind.RECREATE])
    found = Worktree.objects.filter(repository__host=host_id, state__in=WATCHED)
    return list(found.exclude(id__in=in_our_hands.values("worktree")).select_related("repository"))


@transaction.atomic
def store_presence(worktree_id: UUID, present: bool) -> None:
    state = Worktree.State.READY if present else Worktree.State.MISSING
    if Worktree.objects.filter(id=worktree_id, state__in=WATCHED).update(state=state, saved={}):
        # A process stays in the folder that it started in, even if another takes its name.
        outdate_providers(Chat.objects.filter(worktree=worktree_id))
        announce(worktree_id)
