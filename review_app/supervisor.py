"""How tasks plug into chats."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from review_app import prompts
from review_app.checks import lending, running
from review_app.controller import ad_hoc, attending, commands, pausing
from review_app.models import Check
from review_app.rules.states import CheckState
from sessions_app.actions.changes import Claim
from sessions_app.models import Chat, Message
from sessions_app.supervision import ToolReply


class TaskSupervisor:
    rewound = staticmethod(pausing.rewound)

    def stopped(self, chat: Chat) -> None:
        ad_hoc.stopped(chat)
        pausing.stopped(chat)

    def take(self, chat: Chat, message: Message) -> bool:
        return ad_hoc.take(chat, message) or commands.take(chat, message)

    def is_busy(self, worker_id: UUID) -> bool:
        return Check.objects.filter(state=CheckState.RUNNING, job__task__worker=worker_id).exists()

    def worker_gone(self, worker_id: UUID) -> None:
        pausing.worker_gone(worker_id)
        if (checkouts := settings.ORCA.data.checkouts(worker_id)).exists():
            lending.discard(checkouts)

    def commands(self) -> Mapping[str, str]:
        return {
            "task": _("Have the agent plan and work until a reviewer accepts the result"),
            "review": _("Have a reviewer read and run this worktree's changes"),
        }

    def instructions(self, chat: Chat) -> str:
        return prompts.render("reviewer_system")

    def tools(self, chat: Chat) -> list[dict[str, Any]]:
        from review_app.tools import calls  # late, since pydantic costs a worker 15 MB

        return calls.listed(chat)

    def call(self, claim: Claim, name: str, arguments: object) -> ToolReply:
        from review_app.tools import calls

        return calls.call(claim, name, arguments)

    def owed(self, host_id: UUID) -> list[UUID]:
        return attending.owed_chats(host_id, timezone.now())

    def attend(self, chat_id: UUID, worker_id: UUID) -> None:
        begun: list[Check] = []
        try:
            attending.attend(chat_id, worker_id, begun)
        finally:  # a commit whose answer was lost has still taken effect
            for check in begun:
                running.start(check, worker_id)
