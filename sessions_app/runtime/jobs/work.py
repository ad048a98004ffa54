"""What every handler of a job has at hand."""

import time
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from orca_web.waiting import give_back_connection
from sessions_app.git.snapshots import Snapshots
from sessions_app.models import Chat, Worktree, WorktreeJob
from sessions_app.rules.lease import LeaseState
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.context import Context
from sessions_app.runtime.stopping import is_called_off

PROVIDERS_END_WITHIN = 45  # seconds; longer than a lease lasts


class Interrupted(Exception):
    """The worker is shutting down."""


@dataclass(frozen=True)
class Work:
    context: Context
    job: WorktreeJob

    def __getitem__(self, argument: str) -> Any:
        return self.job.arguments[argument]

    @property
    def worktree(self) -> Worktree:
        return self.job.worktree

    def snapshots(self, worktree: Worktree | None = None) -> Snapshots:
        worktree = worktree or self.worktree
        return Snapshots(worktree.path, self.context.config.data.snapshots(worktree.id))

    def pause(self, seconds: float) -> None:
        give_back_connection()
        if self.context.stopping.wait(seconds):
            raise Interrupted

    def is_cancelled(self) -> bool:
        return is_called_off(WorktreeJob.objects.filter(id=self.job.id, cancelled=True))

    def wait_for_providers_to_end(self, chats: QuerySet[Chat]) -> None:
        deadline = time.monotonic() + PROVIDERS_END_WITHIN
        while chat := chats.exclude(lease__state=LeaseState.RELEASED).first():
            if time.monotonic() > deadline:
                words = _("The agent of “%(chat)s” could not be shown to have ended.")
                raise Refusal("ownership_unknown", words % {"chat": chat})
            self.pause(0.03)
