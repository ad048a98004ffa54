import uuid
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from orca_web.queries import Compiled
from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Worktree
from sessions_app.models.workers import Worker
from sessions_app.rules.jobs import FILLS_CHAT, HOLDS_WORKTREE, OPEN, STOPPABLE, JobKind, JobState


class JobQuerySet(models.QuerySet["WorktreeJob"]):
    def open(self) -> Self:
        return self.filter(state__in=OPEN)

    def holding(self, chat_id: object, worktree_id: object) -> Self:
        in_worktree = Q(worktree=worktree_id, kind__in=HOLDS_WORKTREE)
        return self.open().filter(in_worktree | Q(chat=chat_id, kind__in=FILLS_CHAT))


class WorktreeJob(models.Model):
    """Something that a worker does to a worktree. Jobs that touch the same thing take turns."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    worktree = models.ForeignKey(Worktree, models.PROTECT, related_name="jobs")
    chat = models.ForeignKey(Chat, models.PROTECT, null=True, blank=True, related_name="jobs")
    kind = models.CharField(max_length=16, choices=choices(JobKind))
    arguments = models.JSONField(default=dict)
    # One-to-one, so that two clicks on Undo cannot undo twice.
    undoes = models.OneToOneField(
        "self", models.SET_NULL, null=True, blank=True, related_name="undone_by"
    )
    state = models.CharField(
        max_length=8, choices=choices(JobState), default=JobState.WAITING.value, db_index=True
    )
    worker = models.ForeignKey(Worker, models.PROTECT, null=True, blank=True, related_name="+")
    tries = models.IntegerField(default=0)
    cancelled = models.BooleanField(default=False)
    result = models.JSONField(default=dict, help_text="While it runs, what the next try needs.")
    output = models.TextField(blank=True)
    error_code = models.CharField(max_length=40, blank=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", JobState, "job_state_is_known"),
            models.UniqueConstraint(
                fields=["worktree"], condition=Q(state="running"), name="one_running_job"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.state} {self.kind}"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_stoppable(self) -> bool:
        return self.kind in STOPPABLE

    @property
    def touches(self) -> set[tuple[uuid.UUID, str]]:
        """Its checkout, and the branches that it may move or needs to stand still."""
        branches = {self.worktree.branch, self.arguments.get("branch")}
        if self.kind == JobKind.MERGE:
            branches.add(self.arguments["base"])
        repository = self.worktree.repository_id
        return {(self.worktree_id, ""), *((repository, name) for name in branches if name)}


def job_holding(chat: Chat) -> WorktreeJob | None:
    return _first_holding.first(chat.id, chat.worktree_id)


@Compiled
def _first_holding(chat_id: uuid.UUID, worktree_id: uuid.UUID) -> models.QuerySet[WorktreeJob]:
    jobs = WorktreeJob.objects.filter(worktree=worktree_id)
    return jobs.holding(chat_id, worktree_id).order_by("created_at")[:1]
