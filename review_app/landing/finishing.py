"""What follows when an agent finishes with changes: the check, a review, and landing.

The turn's own transaction marks the follow-up as due. Each step then looks for the check and the
review of exactly these files, and asks for what is missing, so it is safe to repeat. Anything
unexpected ends it: the next turn that completes begins it again.
"""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from orca_web.platform.english import _
from orca_web.platform.prepared import prepared_ids
from review_app.controller import change_review, checks, landings
from review_app.controller.outdating import look_at_files
from review_app.controller.transaction import latest_task
from review_app.evidence.files import Files
from review_app.landing.following import is_at_work
from review_app.models import Check, FollowUp, Landing, PullRequest, Review
from review_app.rules.states import OF_WORK, OPEN, UNFINISHED, Proof, Purpose
from sessions_app.actions.alerts import alert_of_chat
from sessions_app.actions.chats.journal import add_notice, call_for_attention
from sessions_app.actions.transaction import call_supervisor, changing
from sessions_app.git import changes
from sessions_app.git.errors import GitError
from sessions_app.models import Chat, Turn, Worktree
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.worktrees import WhenDone

State = FollowUp.State


class _Halt(Exception):
    """It goes no further with these files. The user is told why, unless they can see it."""

    def __init__(
        self, why: str = "", news: AlertEvent | None = AlertEvent.NEEDS_YOU, **data: Any
    ) -> None:
        super().__init__(why)
        self.news, self.data = news, data


def turn_completed(chat: Chat) -> bool:
    """Returns whether more follows."""
    if not _is_ours(chat):
        return Landing.objects.filter(chat=chat, state=Landing.State.WITH_AGENT).exists()
    due = {"state": State.DUE, "turn_number": chat.turn_id, "files_identity": ""}
    FollowUp.objects.update_or_create(chat=chat, defaults=due)
    call_supervisor(chat)
    return True


def stopped(chat: Chat) -> None:
    for follow_up in FollowUp.objects.filter(chat=chat).exclude(state=State.IDLE):
        _end(follow_up, settled=True)


@prepared_ids
def chats_to_reconcile(**which: object) -> QuerySet[FollowUp, UUID]:
    running = Check.objects.filter(worktree=OuterRef("chat__worktree"), state__in=UNFINISHED)
    undecided = Q(state__in=OPEN) | ~Q(pause_reason="")
    reviewing = Review.objects.filter(undecided, chat=OuterRef("chat"), task=None)
    may_go_on = Q(state=State.DUE) | Q(~Exists(running), ~Exists(reviewing), state=State.WAITING)
    return FollowUp.objects.filter(may_go_on, **which).values_list("chat", flat=True)


def reconcile(chat_id: UUID) -> None:
    found = FollowUp.objects.filter(chat__in=chats_to_reconcile(chat=chat_id))
    if not (seen := found.select_related("chat__worktree__repository").first()):
        return
    now = _changed_files(seen.chat.worktree) if _may_go_on(seen.chat, seen) else None
    with changing(chat_id) as chat:
        same = FollowUp.objects.filter(chat=chat, turn_number=seen.turn_number, state=seen.state)
        if not (follow_up := same.first()):
            return  # the look at the files is out of date
        if not (now and _may_go_on(chat, follow_up)):
            _end(follow_up, settled=False)
            if not (is_at_work(chat) or chat.error_item_id):
                alert_of_chat(chat, AlertEvent.FINISHED)
            return
        try:
            _advance(chat, follow_up, now)
        except _Halt as halt:
            _end(follow_up, settled=True)
            if str(halt):
                add_notice(chat, str(halt), warning=True, **halt.data)
                call_for_attention(chat, None)
            if halt.news:
                alert_of_chat(chat, halt.news)
        else:
            follow_up.state = State.WAITING
            follow_up.save()


def _is_ours(chat: Chat) -> bool:
    """A task and the merge queue each see to their own turns."""
    worktree = chat.worktree
    if worktree.when_done == WhenDone.NOTHING or chat.is_reviewer or chat.archived_at:
        return False
    task = latest_task(chat)
    is_taken = (task and not task.finished) or worktree.landings.open().exists()
    return worktree.state == Worktree.State.READY and not is_taken


def _may_go_on(chat: Chat, follow_up: FollowUp) -> bool:
    turn = chat.turns.order_by("id").last()
    ended_well = (follow_up.turn_number, Turn.State.COMPLETED, False)
    if not turn or (turn.id, turn.state, turn.cut_short) != ended_well or not _is_ours(chat):
        return False
    others = chat.worktree.chats.listed().filter(archived_at=None).exclude(id=chat.id)
    is_busy = chat.in_turn or chat.messages.queued().exists() or any(map(is_at_work, others))
    return not (is_busy or chat.error_item_id)


def _changed_files(worktree: Worktree) -> Files | None:
    """None if there is nothing that the base lacks."""
    now = look_at_files(worktree, "turn")
    with suppress(GitError, OSError):  # the check will meet the same trouble, and show it
        if now.pinned and not changes.changes_since(worktree.path, now.pinned["base"]).files:
            return None
    return now


def _advance(chat: Chat, follow_up: FollowUp, now: Files) -> None:
    """Returns while there is something to wait for."""
    worktree = chat.worktree
    if not now.pinned:
        raise _Halt(
            _("Orca could not look at the finished work: %(cause)s") % {"cause": now.trouble}
        )
    if follow_up.state == State.WAITING and follow_up.files_identity != now.identity:
        words = _("The files have changed since the agent finished, so Orca went no further.")
        raise _Halt("" if worktree.when_done == WhenDone.CHECK else words, AlertEvent.FINISHED)
    follow_up.files_identity = now.identity
    if FollowUp.objects.filter(chat__worktree=worktree, settled=now.identity).exists():
        raise _Halt(news=AlertEvent.FINISHED)
    if worktree.repository.check_command and not _has_passed_the_check(chat, now):
        return
    if worktree.when_done == WhenDone.CHECK:
        raise _Halt(news=AlertEvent.READY)
    if review := _finished_review(chat, follow_up):
        if review.proof is None:
            raise _Halt  # its card says why
        if worktree.when_done == WhenDone.LAND:
            _land(chat, review)
            raise _Halt(news=None)
        raise _Halt(news=AlertEvent.READY)


def _has_passed_the_check(chat: Chat, now: Files) -> bool:
    worktree, repository = chat.worktree, chat.worktree.repository
    if trouble := checks.why_not_run(repository, now):
        raise _Halt(trouble)
    same = {"files_identity": now.identity, "argv": checks.in_bash(repository.check_command)}
    check = worktree.checks.filter(purpose=Purpose.CHECK, **same).order_by("id").last()
    failed_at = check.ended_at if check and check.failed else None
    if failed_at and chat.turns.filter(started_at__gt=failed_at).exists():
        check = None  # the fix may lie outside the files, as with a missing package
    if check is None or check.unfinished:
        if check is None:
            checks.add_users_check(worktree, files=now.pinned)
        return False
    if not check.succeeded:
        which = {"worktree": str(worktree.id), "number": check.number}
        fails = _Halt(_("The check fails on these changes."), AlertEvent.CHECK_FAILED, check=which)
        raise fails if check.failed else _Halt(news=AlertEvent.FINISHED)
    return True


def _finished_review(chat: Chat, follow_up: FollowUp) -> Review | None:
    if chat.reviews.under_way_alone().exists():
        return None
    reviews = Review.objects.filter(chat__worktree=chat.worktree_id, kind__in=OF_WORK)
    of_these = reviews.filter(files_identity=follow_up.files_identity).order_by("created_at")
    if review := of_these.last():
        return None if review.pause_reason and review.chat_id == chat.id else review
    # One that ended before it had its files must not be asked for again and again.
    since = chat.turns.get(id=follow_up.turn_number).ended_at
    if chat.reviews.filter(created_at__gte=since).exists() or not change_review.begin(chat):
        raise _Halt
    return None


def _land(chat: Chat, review: Review) -> None:
    worktree, repository = chat.worktree, chat.worktree.repository
    pull = PullRequest.objects.filter(worktree=worktree).first()
    if not landings.lands_locally(worktree) or (pull and pull.is_open):
        raise _Halt(_("This has passed its review, and lands by pull request."))
    if not repository.check_command:
        raise _Halt(_("This has not landed, since the repository has no check."))
    if review.proof != Proof.CHECKS_PASSED:
        raise _Halt(_("This has not landed. Look at its review, and land it if you agree."))
    landings.add_reviewed(review)


def _end(follow_up: FollowUp, *, settled: bool) -> None:
    follow_up.state = State.IDLE
    follow_up.settled = (settled and follow_up.files_identity) or follow_up.settled
    follow_up.save()
