"""A worker's look at a chat's task and its /review: make every move that the facts call for."""

from uuid import UUID

from django.db.models import F, Q, QuerySet

from orca_web.platform.prepared import PresentTime, prepared_ids
from review_app.controller import attempts, change_review, continuation, repairs, reviews, verdicts
from review_app.controller.outdating import look_at_files
from review_app.controller.pausing import assign, for_stoppage, pause
from review_app.controller.transaction import commit, current_phase, latest_task
from review_app.evidence.files import Files
from review_app.evidence.survey import surveyed
from review_app.models import Review, Task
from review_app.rules.states import OPEN, UNDER_WAY, WORKING, Pause
from sessions_app.actions.transaction import changing
from sessions_app.models import Worktree


@prepared_ids
def chats_to_reconcile(**which: object) -> QuerySet[Task, UUID]:
    changed, due = Q(chat__revision__gt=F("seen_revision")), Q(due_at__lte=PresentTime())
    reviewed = Q(
        review__state__in=OPEN, review__reviewer__revision__gt=F("review__seen_reviewer_revision")
    )
    tasks = Task.objects.filter(Q(phase__in=UNDER_WAY) | due).filter(changed | reviewed | due)
    reviewed = Q(reviewer__revision__gt=F("seen_reviewer_revision"))
    alone = Review.objects.under_way_alone().filter(changed | reviewed | due)
    return (
        tasks.filter(**which)
        .values_list("chat", flat=True)
        .union(alone.filter(**which).values_list("chat"))
    )


def reconcile(chat_id: UUID, worker_id: UUID) -> None:
    if not chats_to_reconcile(chat=chat_id):
        return None
    now = None
    while True:
        try:
            return _reconcile(chat_id, worker_id, now)
        except attempts.FilesWanted as wanted:  # which has undone the whole change
            worktree = Worktree.objects.filter(chats=chat_id).first()
            if worktree is None:  # the chat has just been deleted
                return None
            now = now or look_at_files(worktree, "turn")
            now = surveyed(now, worktree, wanted.question) if wanted.question else now


def _reconcile(chat_id: UUID, worker_id: UUID, now: Files | None) -> None:
    with changing(chat_id) as chat:
        for review in chat.reviews.under_way_alone():
            change_review.reconcile(review, worker_id, now)
        task = latest_task(chat)
        confirmed = task and task.repair.get("confirmed")
        if not task or not (confirmed or current_phase(task) in UNDER_WAY):
            return
        task.due_at, task.seen_revision = None, chat.revision
        if confirmed:
            if now is None:
                raise attempts.FilesWanted
            repairs.reopen(task, now)
        if current_phase(task) in UNDER_WAY:
            _make_moves(task, worker_id, now)
        commit(task)


def _make_moves(task: Task, worker_id: UUID, now: Files | None) -> None:
    chat = task.chat
    if reason := assign(task, chat, worker_id):
        pause(task, reason)
    else:
        continuation.count_turns(task)

    if task.open_review and not task.pause_reason:
        if attempts.is_overtaken(task.open_review, now):
            reviews.open_again(task, task.open_review)
        _advance(task, task.open_review, now)
    if current_phase(task) in WORKING and not task.open_review:
        if chat.error_item_id and not chat.in_turn:
            pause(task, for_stoppage(chat) or Pause.AGENT_FAILED)
            return
        continuation.observe(task)
        if review := task.open_review:
            _advance(task, review, now)
        else:
            continuation.go_on(task)
    if task.open_review:
        task.due_at = task.open_review.due_at


def _advance(task: Task, review: Review, now: Files | None) -> None:
    step = attempts.advance(review, now)
    if isinstance(step, Pause):
        pause(task, step)
    elif step == "decided":
        verdicts.apply(task, review, now)
