"""`/review`: one independent review of a worktree's changes. It grants and continues nothing."""

from uuid import UUID

from orca_web.platform.english import _
from review_app import prompts
from review_app.controller import attempts, reviews
from review_app.controller.commands import check_objective
from review_app.controller.pausing import assign
from review_app.controller.transaction import commit_review
from review_app.evidence.events import journal
from review_app.evidence.files import Files
from review_app.models import FollowUp, Review
from review_app.rules.commands import Command, focus_of_review
from review_app.rules.scope import Scope
from review_app.rules.states import STOPPAGES, Pause, ReviewKind, ReviewMove
from sessions_app.actions.chats.delivery import move
from sessions_app.actions.chats.journal import call_for_attention
from sessions_app.actions.chats.messages import require_open
from sessions_app.actions.transaction import call_supervisor, changing
from sessions_app.models import Chat, Item, Message
from sessions_app.queries.problems import usable
from sessions_app.rules.alerts import AlertEvent
from sessions_app.rules.messages import MessageMove
from sessions_app.rules.refusals import Refusal

MOST_REQUESTS = 30


def take(chat: Chat, message: Message) -> bool:
    focus = focus_of_review(message.text)
    if focus is None:
        return False
    check_objective(message.text)
    usable(chat.worktree)
    if chat.reviews.under_way_alone().exists():
        raise Refusal("review_running", _("A review is under way. Wait for it, or cancel it."))
    move(chat, message, MessageMove.CARRY_OUT)
    begin(chat, focus)
    chat.title = chat.title or _("Review of the changes")
    return True


def begin(chat: Chat, focus: str = "") -> Review | None:
    """None if nothing has been asked for since the conversation began."""
    first = journal(chat).filter(message__epoch=chat.epoch).first()
    if first is None:
        return None
    for paused in chat.reviews.exclude(pause_reason=""):
        _clear(paused)
    call_supervisor(chat)
    return _open(chat, prompts.render("change_objective", focus=focus), first.seq)


def allowed(review: Review) -> list[Command]:
    if not review.pause_reason:
        return [Command.CLEAR] if review.is_open else []
    if review.is_open:
        return [Command.RESUME, Command.CLEAR]
    return [Command.RETRY_REVIEW, Command.CLEAR] if _fits(review) else [Command.CLEAR]


def carry_out(review: Review, command: Command) -> Review:
    """Returns it, or the one that has taken its place."""
    if review.task_id or command not in allowed(review):
        raise Refusal("not_allowed", _("That does not apply to this review any more."))
    if command == Command.CLEAR:
        _clear(review)
        return review
    require_open(review.chat)
    review.pause_reason, review.worker = "", None
    if command == Command.RETRY_REVIEW and not reviews.retry_in_place(review):
        return _open_again(review)
    commit_review(review)
    return review


def reconcile(review: Review, worker_id: UUID, files: Files | None) -> None:
    if attempts.is_overtaken(review, files):
        reviews.void_review(review)
        review.details["replaced"] = True
        review = _open_again(review)
    review.seen_revision = review.chat.revision
    step = assign(review, review.chat, worker_id) or attempts.advance(review, files)
    if isinstance(step, Pause):
        _pause(review, step)
    elif step == "decided":
        holds = _fits(review) and not attempts.work_has_moved_on(review, files)
        review.move(ReviewMove.APPLY if holds else ReviewMove.VOID)
        call_for_attention(review.chat, _news_of(review), review.card.seq)
    commit_review(review)


def stopped(chat: Chat) -> None:
    """One that has failed or is paused spends nothing, and keeps its offer to go on."""
    for review in chat.reviews.under_way_alone():
        _clear(review)


def worker_gone(worker_id: UUID) -> None:
    assigned = Review.objects.under_way_alone().filter(worker=worker_id)
    for chat_id in assigned.order_by("chat").values_list("chat", flat=True):
        with changing(chat_id) as chat:
            for review in chat.reviews.under_way_alone().filter(worker=worker_id):
                _pause(review, Pause.RESTART)
                commit_review(review)


def _open(chat: Chat, objective: str, first_seq: int) -> Review:
    # It has no objective but what the user has asked for since the conversation began.
    said = journal(chat).filter(kind=Item.Kind.USER, seq__gte=first_seq)
    scope = Scope(
        task_id=None,
        epoch=chat.epoch,
        requirements_version=1,
        plan_version=0,
        node_id=None,
        attempt=None,
        objective=objective,
        criteria=[],
        nodes=[],
        report="",
        bound=sorted(said.values_list("seq", flat=True).reverse()[:MOST_REQUESTS]),
        task_from=first_seq,
        attempt_from=first_seq,
        changes_from=first_seq,
        cutoff=0,
        cut_at="",
    )
    review = reviews.create_review(chat, ReviewKind.CHANGE, scope)
    commit_review(review)
    return review


def _open_again(review: Review) -> Review:
    commit_review(review)
    return _open(review.chat, review.scope["objective"], review.scope["task_from"])


def _fits(review: Review) -> bool:
    return bool(review.scope["epoch"] == review.chat.epoch)


def _pause(review: Review, reason: Pause) -> None:
    if review.is_open:
        reviews.suspend(review)
    review.pause_reason = reason
    told = None if reason in STOPPAGES else AlertEvent.PAUSED
    call_for_attention(review.chat, told, review.card.seq)


def _news_of(review: Review) -> AlertEvent | None:
    """One that follows a turn is told of with whatever comes of it."""
    if FollowUp.objects.filter(chat=review.chat, state=FollowUp.State.WAITING).exists():
        return None
    return AlertEvent.READY if review.proof else AlertEvent.NEEDS_YOU


def _clear(review: Review) -> None:
    if review.is_open:
        review.details["cancelled"] = True
        reviews.void_review(review)
    review.pause_reason = ""
    commit_review(review)
