"""How far an entrant has got, going by its chat."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max
from django.utils.translation import gettext as _

from review_app import wording
from review_app.controller.transaction import open_task
from review_app.rules.races import EntrantState
from sessions_app.models import Chat, Turn, Worktree
from sessions_app.queries.problems import absence
from sessions_app.rules.status import UNDER_WAY, Supervision


@dataclass(frozen=True)
class Standing:
    state: EntrantState
    cause: str = ""
    turn: Turn | None = None  # its last


def standing_of(chat: Chat) -> Standing:
    worktree, stoppage = chat.worktree, chat.stoppage
    if worktree.state == Worktree.State.FAILED or worktree.is_gone:
        return Standing(EntrantState.FAILED, worktree.error or absence(worktree))
    goes_on = chat.supervision in (*UNDER_WAY, Supervision.APPROVAL)
    if (
        chat.in_turn
        or chat.messages.due().exists()
        or goes_on
        or (stoppage and stoppage.goes_on_at)
    ):
        return Standing(EntrantState.RUNNING)
    task, turn = open_task(chat), chat.turns.order_by("id").last()
    if chat.problem:
        cause = chat.problem.message
    elif task:
        cause = wording.pause(task.pause_reason) if task.pause_reason else wording.status(task)
    elif turn is None:
        causes = chat.messages.exclude(cause="").values_list("cause", flat=True)
        cause = causes.first() or _("Its agent was given nothing to do.")
    elif turn.state != Turn.State.COMPLETED or turn.cut_short:
        cause = _("It was stopped before it had finished.")
    else:
        return Standing(EntrantState.FINISHED, turn=turn)
    return Standing(EntrantState.FAILED, cause, turn)


def silent_since(chat: Chat) -> datetime | None:
    """None while it waits for Orca, as for its setup or for a review."""
    if chat.supervision == Supervision.REVIEWING or chat.worktree.jobs.open().listed().exists():
        return None
    changed: datetime | None = chat.items.aggregate(at=Max("updated_at"))["at"]
    return max(changed or chat.created_at, chat.last_activity_at)
