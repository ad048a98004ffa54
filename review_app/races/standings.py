"""How far an entrant has got, going by its chat."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Max
from django.utils import timezone

from orca_web.platform.english import _
from review_app import wording
from review_app.controller.transaction import open_task
from review_app.rules.races import EntrantState
from sessions_app.models import Chat, Turn, Worktree
from sessions_app.queries.problems import absence
from sessions_app.rules.status import UNDER_WAY, Supervision


@dataclass(frozen=True)
class Standing:
    state: EntrantState
    turn: Turn | None  # its last
    cause: str = ""


def locked(chat_id: UUID) -> Chat:
    """Or a turn could begin between two reads, and seem to have been cut short."""
    return Chat.objects.select_for_update(no_key=True).get(id=chat_id)


def has_a_turn_to_take(chat: Chat) -> bool:
    return chat.in_turn or chat.messages.due().exists() or chat.messages.sending().exists()


def standing_of(chat: Chat) -> Standing:
    worktree, turn = chat.worktree, chat.turns.order_by("id").last()
    if worktree.state == Worktree.State.FAILED or worktree.is_gone:
        return Standing(EntrantState.FAILED, turn, worktree.error or absence(worktree))
    goes_on = chat.stoppage and chat.stoppage.goes_on_at
    if (
        goes_on
        or has_a_turn_to_take(chat)
        or chat.supervision in (*UNDER_WAY, Supervision.APPROVAL)
    ):
        return Standing(EntrantState.RUNNING, turn)
    if chat.problem:
        cause = chat.problem.message
    elif task := open_task(chat):
        cause = wording.pause(task.pause_reason) if task.pause_reason else wording.status(task)
    elif turn is None:
        causes = chat.messages.exclude(cause="").values_list("cause", flat=True)
        cause = causes.first() or _("Its agent was given nothing to do.")
    elif turn.state != Turn.State.COMPLETED or turn.cut_short:
        cause = _("It was stopped before it had finished.")
    else:
        return Standing(EntrantState.FINISHED, turn)
    return Standing(EntrantState.FAILED, turn, cause)


def last_heard(chat: Chat) -> datetime:
    """It is not silent while it waits for Orca, as for its setup or for a review."""
    if chat.supervision == Supervision.REVIEWING or chat.worktree.jobs.open().listed().exists():
        return timezone.now()
    changed: datetime | None = chat.items.aggregate(at=Max("updated_at"))["at"]
    return max(changed or chat.created_at, chat.last_activity_at)
