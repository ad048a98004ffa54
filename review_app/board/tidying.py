"""Archiving and removing many pieces of work at once. Each says what it left, and why."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from typing_extensions import TypedDict

from orca_web.platform.english import _
from review_app.models import Landing
from sessions_app import notifications
from sessions_app.actions.chats.controls import set_archived
from sessions_app.actions.job_queue import wait_until
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import changing, in_lock_order
from sessions_app.actions.worktrees.operations import add_removal
from sessions_app.models import Chat, HostJob, Message, Operation, Worktree
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.status import UNDER_WAY


class Left(TypedDict):
    worktree: str
    code: str
    message: str


class Archived(TypedDict):
    worktrees: list[str]
    chats: list[str]
    left: list[Left]


class Removing(TypedDict):
    jobs: list[str]
    left: list[Left]


class Removed(TypedDict):
    removed: list[str]
    left: list[Left]
    warnings: list[str]


@operation
def archive_work(
    asked: Operation, worktree_ids: Sequence[UUID], chat_ids: Sequence[UUID], archived: bool
) -> Archived:
    """Restoring a worktree brings back only its latest chat. Others may be long finished."""
    with transaction.atomic():
        queued = Landing.objects.open().filter(worktree__in=worktree_ids if archived else [])
        left = {
            each: _left(each, _is_landing()) for each in queued.values_list("worktree", flat=True)
        }
        taken = [each for each in dict.fromkeys(worktree_ids) if each not in left]
        its = Chat.objects.listed().filter(worktree__in=taken).order_by("last_activity_at")
        latest = dict(its.values_list("worktree", "id")).values()
        which = Q(worktree__in=taken) if archived else Q(id__in=latest)
        chats = Chat.objects.listed().filter(which | Q(id__in=chat_ids))
        changed = in_lock_order(chats.filter(archived_at__isnull=archived))
        for chat_id in changed:
            with changing(chat_id) as chat:
                set_archived(chat, archived=archived)
        Worktree.objects.filter(id__in=taken).update(archived=archived)
        transaction.on_commit(notifications.feed_changed)
        answer = Archived(
            worktrees=list(map(str, taken)), chats=list(map(str, changed)), left=list(left.values())
        )
        return record(asked, answer)


@operation
def remove_work(
    asked: Operation,
    worktree_ids: Sequence[UUID] | None,
    only_landed: bool,
    delete_branches: bool,
    *,
    landed: Sequence[UUID],
) -> Removing:
    """With no ids, it is all that has `landed`. Only their branches are ever deleted.

    Nothing is forced, so each job itself refuses a worktree with unsaved work.
    """
    answer = Removing(jobs=[], left=[])
    wanted = Worktree.objects.filter(id__in=landed if worktree_ids is None else worktree_ids)
    with transaction.atomic():
        for worktree in wanted.select_related("repository__host").order_by("created_at"):
            branch = worktree.branch if delete_branches and worktree.id in landed else ""
            try:
                _require_at_rest(worktree)
                if only_landed and worktree.id not in landed:
                    raise Refusal("not_landed", _("It has work that has not landed."))
                job = add_removal(worktree, force=False, delete_branch=branch or None)
            except Refusal as refusal:
                answer["left"].append(_left(worktree.id, refusal))
            else:
                answer["jobs"].append(str(job.id))
        return record(asked, answer)


def once_removed(begun: Removing) -> Removed:
    removals = HostJob.objects.filter(id__in=begun["jobs"]).order_by("created_at")
    still = _("The worktrees are still being removed.")
    wait_until(lambda: not removals.open().exists(), "job_running", still)
    answer = Removed(removed=[], left=list(begun["left"]), warnings=[])
    for job in removals:
        if job.error:
            answer["left"].append(_left(job.worktree_id, Refusal(job.error_code, job.error)))
        else:
            answer["removed"].append(str(job.worktree_id))
            answer["warnings"] += filter(None, [job.result["warning"]])
    return answer


def _require_at_rest(worktree: Worktree) -> None:
    if Landing.objects.open().filter(worktree=worktree).exists():
        raise _is_landing()
    chats = worktree.chats.all()
    waiting = Message.objects.filter(chat__in=chats).due().exists()
    if waiting or any(chat.busy or chat.supervision in UNDER_WAY for chat in chats):
        raise Refusal("chat_busy", _("Its agent is at work."))


def _is_landing() -> Refusal:
    return Refusal("landing", _("It is in the queue to land."))


def _left(worktree_id: object, refusal: Refusal) -> Left:
    return Left(worktree=str(worktree_id), code=refusal.code, message=refusal.message)
