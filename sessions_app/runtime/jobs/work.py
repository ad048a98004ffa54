"""What every handler of a job has at hand."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from django.db import connection

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.git.shipping.recovering import earlier_git_runs
from sessions_app.git.snapshots.taking import Snapshots
from sessions_app.models import HostJob, Worktree
from sessions_app.models.chats import ChatQuerySet
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.context import Context

PROVIDERS_END_WITHIN = 45  # seconds; longer than a lease lasts


class Interrupted(Exception):
    """The worker is shutting down."""


@dataclass(frozen=True)
class Work:
    context: Context
    job: HostJob

    def __getitem__(self, argument: str) -> Any:
        return self.job.arguments[argument]

    @property
    def worktree(self) -> Worktree:
        return self.job.target

    @property
    def mark(self) -> str:
        """For the processes that it starts."""
        return worker_mark(self.context.worker_id) + self.job.id.hex

    def snapshots(self, worktree: Worktree | None = None) -> Snapshots:
        worktree = worktree or self.worktree
        return Snapshots(worktree.path, self.context.config.data.snapshots(worktree.id))

    def pause(self, seconds: float) -> None:
        give_back_connection()
        if self.context.stopping.wait(seconds):
            raise Interrupted

    def takes_over(self) -> bool:
        """Whether an earlier try was cut off. If so, this waits for any git that it has left."""
        if self.job.tries < 2:
            return False
        while earlier_git_runs():
            self.pause(0.1)
        return True

    def is_cancelled(self) -> bool:
        """Git may run for minutes, so no connection is kept. An outage is no reason to stop it."""
        with suppress(*DATABASE_OUTAGES), closing(connection):
            return HostJob.objects.filter(id=self.job.id, cancelled=True).exists()
        return False

    def wait_for_providers_to_end(self, chats: ChatQuerySet) -> None:
        deadline = time.monotonic() + PROVIDERS_END_WITHIN
        while chat := chats.with_provider().first():
            if time.monotonic() > deadline:
                words = _("The agent of “%(chat)s” could not be shown to have ended.")
                raise Refusal("ownership_unknown", words % {"chat": chat})
            self.pause(0.03)
