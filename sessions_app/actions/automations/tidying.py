"""Putting away the runs that changed nothing, once a later one has begun.

The chat is archived, so its answer can still be read. The worktree's removal is never forced.
"""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from sessions_app import job_kinds
from sessions_app.actions.chats.controls import set_archived
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import changing
from sessions_app.actions.worktrees.operations import add_removal
from sessions_app.models import (
    Automation,
    AutomationRun,
    Chat,
    HostJob,
    Message,
    Terminal,
    Worktree,
)
from sessions_app.queries.automations import going

MAY_HOLD_NOTHING = {
    "chat__worktree__state__in": (Worktree.State.READY, Worktree.State.FAILED),
    "chat__worktree__lines_added": 0,
    "chat__worktree__lines_removed": 0,
}


def tidy_soon(automation: Automation) -> None:
    """Those that were left are looked at again, since their work may have landed."""
    waiting = HostJob.objects.open().filter(kind=job_kinds.TIDY_RUN).values("worktree")
    runs = _untouched(automation.runs.filter(**MAY_HOLD_NOTHING)).exclude(
        chat__worktree__in=waiting
    )
    for worktree in Worktree.objects.filter(id__in=runs.values("chat__worktree")):
        add_job(worktree=worktree, kind=job_kinds.TIDY_RUN)


@transaction.atomic
def put_away(worktree: Worktree) -> None:
    """The caller has found no work in it."""
    run = AutomationRun.objects.get(chat__worktree=worktree)
    assert run.chat_id
    with changing(run.chat_id) as chat:
        this = _untouched(AutomationRun.objects.filter(id=run.id))
        if going(Chat.objects.filter(id=chat.id)).exists() or not this.exists():
            return
        AutomationRun.objects.filter(id=run.id).update(tidied=True)
        set_archived(chat, archived=True)
        chat.unread = False
        if worktree.state == Worktree.State.READY:
            add_removal(worktree, force=False, delete_branch=run.branch or None)


def _untouched(runs: QuerySet[AutomationRun]) -> QuerySet[AutomationRun]:
    """Nobody has written in its chat, or has opened another chat or a terminal there."""
    there = {"worktree": OuterRef("chat__worktree")}
    others = Chat.objects.listed().filter(**there).exclude(id=OuterRef("chat"))
    written = Message.objects.of_users().filter(chat=OuterRef("chat"), number__gt=1, retry_of=None)
    signs = (others, written, Terminal.objects.filter(**there))
    return runs.filter(*(~Exists(each) for each in signs), tidied=False)
