"""How tasks plug into chats."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from review_app import prompts
from review_app.controller import attending, commands, pausing
from sessions_app.actions.changes import Claim
from sessions_app.models import Chat
from sessions_app.supervision import ToolReply


class TaskSupervisor:
    take = staticmethod(commands.take)
    stopped = staticmethod(pausing.stopped)
    worker_gone = staticmethod(pausing.worker_gone)

    def commands(self) -> Mapping[str, str]:
        return {"task": _("Have the agent plan and work until a reviewer accepts the result")}

    def instructions(self, chat: Chat) -> str:
        return prompts.render("reviewer_system")

    def tools(self, chat: Chat) -> list[dict[str, Any]]:
        from review_app.tools import calls  # late, since pydantic costs a worker 15 MB

        return calls.listed(chat)

    def call(self, claim: Claim, name: str, arguments: object) -> ToolReply:
        from review_app.tools import calls

        return calls.call(claim, name, arguments)

    def owed(self, host_id: UUID) -> list[UUID]:
        owed = attending.owed_tasks().filter(chat__worktree__repository__host=host_id)
        return list(owed.values_list("chat", flat=True))

    def attend(self, chat_id: UUID, worker_id: UUID) -> None:
        attending.attend(chat_id, worker_id)
