import uuid
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.repositories import Worktree
from sessions_app.models.workers import Host, Worker
from sessions_app.rules.jobs import OPEN, HostJobState


class JobQuerySet(models.QuerySet["HostJob"]):
    def open(self) -> Self:
        return self.filter(state__in=OPEN)

    def listed(self) -> Self:
        return self.filter(kind__in=[name for name, kind in job_kinds.KINDS.items() if kind.label])

    def holding(self, chat_id: object, worktree_id: object) -> Self:
        in_worktree = Q(worktree=worktree_id, kind__in=job_kinds.holding("worktree"))
        return self.open().filter(in_worktree | Q(chat=chat_id, kind__in=job_kinds.holding("chat")))


class HostJob(models.Model):
    """Something that a worker of one host does in the background. See `job_kinds`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    host = models.ForeignKey(Host, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=32)
    key = models.TextField(help_text="Jobs with the same key run one at a time, oldest first.")
    run_after = models.DateTimeField(null=True, blank=True)
    worktree = models.ForeignKey(
        Worktree, models.CASCADE, null=True, blank=True, related_name="jobs"
    )
    chat = models.ForeignKey(Chat, models.CASCADE, null=True, blank=True, related_name="jobs")
    arguments = models.JSONField(default=dict)
    # One-to-one, so that two clicks on Undo cannot undo twice.
    undoes = models.OneToOneField(
        "self", models.SET_NULL, null=True, blank=True, related_name="undone_by"
    )
    state = models.CharField(
        max_length=8,
        choices=choices(HostJobState),
        default=HostJobState.WAITING.value,
        db_index=True,
    )
    worker = models.ForeignKey(Worker, models.RESTRICT, null=True, blank=True, related_name="+")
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
            one_of("state", HostJobState, "job_state_is_known"),
            models.UniqueConstraint(
                fields=["host", "key"], condition=Q(state="running"), name="one_running_job"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.state} {self.kind}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self.key:
            self.host_id, self.key = self.target.repository.host_id, f"worktree {self.worktree_id}"
        super().save(*args, **kwargs)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def traits(self) -> job_kinds.JobKind:
        return job_kinds.KINDS[self.kind]

    @property
    def touches(self) -> set[str]:
        """Its key, and the branches that it may move or needs to stand still."""
        if not self.worktree or self.traits.on_a_copy:
            return {self.key}
        branches = {self.worktree.branch, self.arguments.get("branch")}
        if self.kind == job_kinds.REMOVE:  # a hundred may be asked for at once, so they take turns
            branches.add("a removal")
        repository_id = self.worktree.repository_id
        return {self.key, *(self.branch_key(repository_id, name) for name in branches if name)}

    @staticmethod
    def branch_key(repository_id: object, branch: str) -> str:
        """A job with this key takes turns with every job that touches the branch."""
        return f"{repository_id} {branch}"

    @property
    def target(self) -> Worktree:
        """For the kinds that always have a worktree."""
        assert self.worktree
        return self.worktree


def job_holding(chat: Chat) -> HostJob | None:
    jobs = HostJob.objects.filter(worktree=chat.worktree_id)
    return jobs.holding(chat.id, chat.worktree_id).order_by("created_at").first()
