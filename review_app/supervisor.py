"""How tasks plug into chats."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from orca_web.platform.english import _
from review_app import prompts
from review_app.board import forecasting
from review_app.controller import (
    change_review,
    commands,
    landings,
    outdating,
    pausing,
    reconciling,
    stoppages,
)
from review_app.landing import finishing, following
from review_app.models import FollowUp, Landing, PullRequest
from review_app.pulls import rounds
from review_app.pulls.sources import source_of
from review_app.pulls.store import remote_changed
from review_app.races import store as races
from review_app.rules.landings import UNDER_WAY
from sessions_app.models import Chat, Message, Repository, Worktree
from sessions_app.processes.sandbox import discard
from sessions_app.rules.lease import Claim
from sessions_app.rules.status import ChatRole
from sessions_app.supervision import Board, ToolReply


class TaskSupervisor:
    rewound = staticmethod(pausing.rewound)
    approve_plans = staticmethod(commands.approve_next_plan)
    budget_of = staticmethod(stoppages.budget_of)
    go_on = staticmethod(stoppages.go_on)
    source_of = staticmethod(source_of)
    remote_changed = staticmethod(remote_changed)
    look_ahead = staticmethod(forecasting.look_ahead)

    def reconcile(self, chat_id: UUID, worker_id: UUID) -> None:
        reconciling.reconcile(chat_id, worker_id)
        following.reconcile(chat_id)
        rounds.reconcile(chat_id)
        finishing.reconcile(chat_id)

    def handing_over(self, chat: Chat, successor: Chat, note: str) -> AbstractContextManager[str]:
        races.look_again_at(chat)
        return stoppages.handing_over(chat, successor, note)

    def turn_completed(self, chat: Chat) -> bool:
        is_racing = races.look_again_at(chat)
        return finishing.turn_completed(chat) or is_racing

    def why_branch_is_held(self, worktree: Worktree, branch: str) -> str:
        queued = Landing.objects.open().filter(worktree__repository=worktree.repository_id)
        if queued.filter(Q(worktree=worktree) | Q(base=branch)).exists():
            return _("The merge queue is using this branch. Wait, or take the work out of it.")
        pull = PullRequest.objects.filter(worktree=worktree).first()
        return _("Its open pull request knows it by this name.") if pull and pull.is_open else ""

    def worktree_removed(self, worktree: Worktree) -> None:
        landings.take_out(worktree.landings.all(), _("Its worktree was removed."))
        forecasting.forget(worktree)

    def board(self, overview: Any) -> Board:
        from review_app.web.board import drawing  # late, since a worker draws no page

        return drawing.Board(overview)

    def look_at_files(self, worktree: Worktree) -> None:
        outdating.look_at_files(worktree)

    def stopped(self, chat: Chat) -> None:
        change_review.stopped(chat)
        pausing.stopped(chat)
        finishing.stopped(chat)

    def take(self, chat: Chat, message: Message) -> bool:
        return change_review.take(chat, message) or commands.take(chat, message)

    def finishing(self, chats: QuerySet[Chat]) -> list[UUID]:
        followed = Q(follow_up__state__in=(FollowUp.State.DUE, FollowUp.State.WAITING))
        landing = Q(worktree__landings__state__in=UNDER_WAY)
        return list(chats.filter(followed | landing).values_list("id", flat=True))

    def work_in(self, repository: Repository) -> str:
        found = Landing.objects.filter(worktree__repository=repository, state__in=UNDER_WAY)
        if landing := found.first():
            words = _("“%(branch)s” is landing. Take it out of the queue, or wait for it to land.")
            return words % {"branch": landing.branch}
        return ""

    def worker_gone(self, worker_id: UUID) -> None:
        change_review.worker_gone(worker_id)
        pausing.worker_gone(worker_id)
        if (checkouts := settings.ORCA.data.checkouts(worker_id)).exists():
            discard(checkouts)

    def commands(self) -> Mapping[str, str]:
        return {
            "task": _("Have the agent plan and work until a reviewer accepts the result"),
            "review": _("Have a reviewer read and run this worktree's changes"),
        }

    def instructions(self, chat: Chat) -> str:
        return prompts.render("race_judge_system" if _is_a_judge(chat.id) else "reviewer_system")

    def tools(self, chat: Chat) -> list[dict[str, Any]]:
        from review_app.races import tools  # late, since pydantic costs a worker 15 MB
        from review_app.tools import calls

        return tools.listed() if _is_a_judge(chat.id) else calls.listed(chat)

    def call(self, claim: Claim, name: str, arguments: object) -> ToolReply:
        from review_app.races import tools
        from review_app.tools import calls

        if _is_a_judge(claim.chat_id):
            return tools.call(claim, name, arguments)
        return calls.call(claim, name, arguments)

    def chats_to_reconcile(self, host_id: UUID) -> list[UUID]:
        here = {"chat__worktree__repository__host": host_id}
        return [
            *reconciling.chats_to_reconcile(**here),
            *following.chats_to_reconcile(**here),
            *finishing.chats_to_reconcile(**here),
            *rounds.chats_to_reconcile(host_id=host_id),
        ]


def _is_a_judge(chat_id: UUID) -> bool:
    return Chat.objects.filter(id=chat_id, role=ChatRole.REVIEWER, review=None).exists()
