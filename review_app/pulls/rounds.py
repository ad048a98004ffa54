"""A round: feedback goes to the agent, and what the agent changes goes to the pull request.

Feedback is marked as sent in the transaction that stores the agent's message, so it goes once
however a worker ends. Orca pushes only if all that it would push came from that one turn.
"""

from contextlib import suppress
from uuid import UUID

from django.db.models import QuerySet

from orca_web.platform.english import _
from orca_web.platform.prepared import prepared_ids
from review_app.landing.following import chat_at_work, others_had_a_hand
from review_app.models import Feedback, PullRequest
from review_app.pulls import kinds
from review_app.pulls.store import changing_pull
from review_app.rules.pulls import FeedbackKind, FeedbackMove, FeedbackState, Round, read_answers
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, HostJob, Item, Message, Turn, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries import sandbox_policy
from sessions_app.rules.messages import MessageState, title_from
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.rules.status import Status


def chat_of(worktree: Worktree) -> Chat:
    chats = sandbox_policy.promptable(worktree).filter(archived_at=None)
    if chat := chats.order_by("last_activity_at").last():
        return chat
    if worktree.is_confined:
        raise Refusal("no_chat", sandbox_policy.none_promptable())
    raise Refusal("no_chat", _("This worktree has no open chat to send it to. Start one first."))


def news_of(pull: PullRequest) -> QuerySet[Feedback]:
    return pull.feedback.filter(state=FeedbackState.NEW, trusted=True)


def begin(pull: PullRequest, *, automatic: bool) -> HostJob:
    """Inside `changing_pull`. What arrives after this waits for the next round."""
    pull.round, pull.notice = Round.GATHERING, ""
    pull.rounds = pull.rounds + 1 if automatic else 0
    feedback = list(news_of(pull).values_list("id", flat=True))
    arguments = {"number": pull.number, "feedback": feedback, "automatic": automatic}
    return add_job(worktree=pull.worktree, kind=kinds.GATHER, arguments=arguments)


def begin_if_wanted(worktree: Worktree) -> None:
    """It waits for a worktree in which nothing else is going on, and whose agent has not failed."""
    with suppress(Refusal), changing_pull(worktree.id) as pull:
        if (
            pull.wants_a_round
            and not (worktree.is_gone or chat_at_work(worktree))
            and chat_of(worktree).status == Status.IDLE
        ):
            begin(pull, automatic=True)


@prepared_ids
def chats_to_reconcile(host_id: UUID) -> QuerySet[PullRequest, UUID]:
    here = _with_ended_turns().filter(worktree__repository__host=host_id)
    return here.values_list("message__chat", flat=True)


def reconcile(chat_id: UUID) -> None:
    for worktree_id in (
        _with_ended_turns().filter(message__chat=chat_id).values_list("worktree", flat=True)
    ):
        with suppress(NotFound), changing(chat_id), changing_pull(worktree_id) as pull:
            if pull.message and _with_ended_turns().filter(id=pull.id).exists():
                _end_turn(pull, pull.message)


def begin_push(pull: PullRequest, message: str, *, by_user: bool) -> HostJob:
    """Inside `changing_pull`."""
    pull.round, pull.notice = Round.PUSHING, ""
    arguments = {"number": pull.number, "message": message, "by_user": by_user}
    return add_job(worktree=pull.worktree, kind=kinds.PUSH, arguments=arguments)


def job_failed(job: HostJob, cause: str) -> None:
    with suppress(NotFound), changing_pull(job.target.id, job.arguments["number"]) as pull:
        pull.round, pull.notice = Round.NONE, cause


def _with_ended_turns() -> QuerySet[PullRequest]:
    settled = PullRequest.objects.filter(round=Round.WITH_AGENT, message__isnull=False)
    settled = settled.exclude(message__state__in=[MessageState.QUEUED, MessageState.SENDING])
    return settled.filter(message__chat__turn=None, message__chat__pending_turn_start=False)


def _end_turn(pull: PullRequest, message: Message) -> None:
    pull.round, sent = Round.NONE, pull.feedback.filter(message=message)
    if message.state in (MessageState.REJECTED, MessageState.WITHDRAWN):
        move_rows(sent, FeedbackMove.TAKE_BACK, message=None)
        pull.notice = f"{_('The feedback did not reach the agent.')} {message.cause}".strip()
        return
    turn = message.chat.turns.filter(prompt=message).order_by("id").last()
    if not turn or turn.state != Turn.State.COMPLETED or turn.cut_short:
        pull.notice = _("The agent did not finish with the feedback, so nothing was pushed.")
        return
    said = turn.items.shown().filter(kind=Item.Kind.ASSISTANT, parent=None).order_by("seq").last()
    comments = list(sent.exclude(kind=FeedbackKind.CHECK))
    subject, answers = read_answers(said.text if said else "", len(comments))
    for comment, answer in zip(comments, answers, strict=True):
        if answer:
            move_rows(sent.filter(id=comment.id), FeedbackMove.ANSWER, answer=answer)
    if not pull.is_open:
        return
    if not pull.began_clean or others_had_a_hand(message):
        pull.notice = mixed_work()
    else:
        usual = "Address the review of #%d" if comments else "Fix the failed checks of #%d"
        begin_push(pull, title_from(subject, 100) or usual % pull.number, by_user=False)


def mixed_work() -> str:
    return _(
        "The worktree holds other work besides the agent's answer, so nothing was pushed. "
        "Look at the changes, and then commit and push them."
    )
