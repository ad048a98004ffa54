"""What every handler of a job has at hand."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from orca_web.waiting import give_back_connection
from sessions_app.actions import jobs
from sessions_app.git import restoring
from sessions_app.git.snapshots import Snapshot, Snapshots
from sessions_app.git.trees import some_of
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

    def restore(
        self, tree: str, only: Collection[str] | None = None, spare: Collection[str] = ()
    ) -> None:
        def saved(safety: Snapshot) -> None:
            left_out = some_of([*safety.nested, *safety.left_out])
            jobs.note(self.job, snapshot=safety.tree, left_out=left_out)

        began_from = self.job.result.get("snapshot", "")
        restoring.restore(
            self.snapshots(), tree, saved, only=only, spare=spare, began_from=began_from
        )

    def wait_for_providers_to_end(self, chats: QuerySet[Chat]) -> None:
        deadline = time.monotonic() + PROVIDERS_END_WITHIN
        while chat := chats.exclude(lease__state=LeaseState.RELEASED).first():
            if time.monotonic() > deadline:
                words = _("The agent of “%(chat)s” could not be shown to have ended.")
                raise Refusal("ownership_unknown", words % {"chat": chat})
            self.pause(0.03)
