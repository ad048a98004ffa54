"""Records to look at. Changes go through the actions, which keep the invariants."""

from contextlib import suppress
from typing import Any, Generic, TypeVar, cast
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from sessions_app import models
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider.endings import release_unverifiable_lease
from sessions_app.rules.refusals import Refusal

M = TypeVar("M", bound=Model)

admin.site.site_header = admin.site.site_title = _("Orca records")
admin.site.index_title = _("Records")


class RecordAdmin(admin.ModelAdmin, Generic[M]):  # type: ignore[type-arg]
    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[M], search_term: str
    ) -> tuple[QuerySet[M], bool]:
        found, repeats = super().get_search_results(request, queryset, search_term)
        # PostgreSQL spells an id with dashes, and the names of queues and marks have none.
        with suppress(ValueError):
            found |= super().get_search_results(request, queryset, str(UUID(search_term)))[0]
        return found, repeats

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(models.Operation)
class OperationAdmin(RecordAdmin[models.Operation]):
    list_display = ("created_at", "kind", "op_id", "user", "chat")
    list_filter = ("kind", "created_at", "user")
    list_select_related = ("user", "chat")
    search_fields = ("op_id", "chat__id", "chat__title")


@admin.register(models.Message)
class MessageAdmin(RecordAdmin[models.Message]):
    list_display = ("accepted_at", "__str__", "state", "cause_code", "chat", "author", "fence")
    list_filter = ("state", "cause_code", "paused", "accepted_at")
    list_select_related = ("chat", "author")
    search_fields = ("id", "op_id", "text", "chat__id", "chat__title")
    ordering = ("-accepted_at",)
    readonly_fields = ("ledger_row",)

    def ledger_row(self, message: models.Message) -> str:
        """What Orca itself sent has none."""
        row = models.Operation.objects.filter(user=message.author_id, op_id=message.op_id).first()
        if row is None:
            return self.get_empty_value_display()
        url = reverse("admin:sessions_app_operation_change", args=[row.pk])
        return format_html('<a href="{}">{}</a>', url, row)


@admin.register(models.Lease)
class LeaseAdmin(RecordAdmin[models.Lease]):
    list_display = ("chat", "state", "verdict", "phase", "fence", "worker", "pid", "expires_at")
    list_filter = ("state", "phase", "worker__host")
    list_select_related = ("chat", "worker__host")
    search_fields = ("chat__id", "chat__title", "pid")
    ordering = ("-changed_at",)
    actions = ("release",)

    def has_release_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("sessions_app.change_lease")

    @admin.action(description=_("Release: its host is gone for good"), permissions=["release"])
    def release(self, request: HttpRequest, leases: QuerySet[models.Lease]) -> None:
        for lease in leases:
            try:
                release_unverifiable_lease(Requester(cast(User, request.user)), lease.chat_id)
            except Refusal as refusal:
                self.message_user(request, f"{lease.chat}: {refusal.message}", messages.ERROR)
            else:
                self.message_user(request, _("Released: %(chat)s") % {"chat": lease.chat})


@admin.register(models.Chat)
class ChatAdmin(RecordAdmin[models.Chat]):
    list_display = ("__str__", "status", "agent", "worktree", "last_activity_at", "archived_at")
    list_filter = ("status", "agent", "worktree__repository", "archived_at")
    list_select_related = ("worktree",)
    search_fields = ("id", "title", "conversation_id", "worktree__branch", "worktree__path")
    ordering = ("-last_activity_at",)


@admin.register(models.Item)
class ItemAdmin(RecordAdmin[models.Item]):
    list_display = ("created_at", "chat", "seq", "kind", "state")
    list_filter = ("kind", "state", "created_at")
    list_select_related = ("chat",)
    search_fields = ("chat__id", "chat__title", "text")


@admin.register(models.Worker)
class WorkerAdmin(RecordAdmin[models.Worker]):
    list_display = (
        *("host", "pid", "state", "version", "agents", "capacity"),
        *("providers", "memory", "started_at", "heartbeat_at"),
    )
    list_filter = ("host", "version", ("stopped_at", admin.EmptyFieldListFilter))
    search_fields = ("id", "host__name", "pid")
    ordering = ("-started_at",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Worker]:
        return super().get_queryset(request).prefetch_related("leases")

    def providers(self, worker: models.Worker) -> int:
        return len(worker.leases.all())

    @admin.display(description=_("Memory, with providers"))
    def memory(self, worker: models.Worker) -> str:
        size = worker.memory_bytes + sum(worker.provider_memory.values())
        return "" if worker.stopped_at else filesizeformat(size)


@admin.register(models.Member)
class MemberAdmin(RecordAdmin[models.Member]):
    list_display = ("user", "repository", "role")
    list_filter = ("role", "repository")
    search_fields = ("user__username", "repository__name", "repository__id")


@admin.register(models.Repository)
class RepositoryAdmin(RecordAdmin[models.Repository]):
    list_display = ("name", "path", "kind", "host")
    list_filter = ("kind", "host")
    search_fields = ("id", "name", "path")


@admin.register(models.Worktree)
class WorktreeAdmin(RecordAdmin[models.Worktree]):
    list_display = ("__str__", "repository", "path", "state")
    list_filter = ("state", "repository")
    search_fields = ("id", "branch", "path")


@admin.register(models.HostJob)
class HostJobAdmin(RecordAdmin[models.HostJob]):
    list_display = ("created_at", "kind", "state", "error_code", "host", "worktree", "tries")
    list_filter = ("kind", "state", "created_at")
    list_select_related = ("host", "worktree")
    search_fields = ("id", "worktree__branch", "worktree__path", "error")
    ordering = ("-created_at",)


@admin.register(models.Automation)
class AutomationAdmin(RecordAdmin[models.Automation]):
    list_display = ("__str__", "repository", "owner", "schedule", "timezone", "next_run_at")
    list_filter = ("repository", "agent")
    search_fields = ("id", "text", "repository__name")


@admin.register(models.AutomationRun)
class AutomationRunAdmin(RecordAdmin[models.AutomationRun]):
    list_display = ("at", "automation", "outcome", "cause", "chat")
    list_filter = ("outcome", "by_hand", "at")
    list_select_related = ("automation", "chat")
    search_fields = ("automation__id", "automation__text", "chat__id")


@admin.register(models.Spend)
class SpendAdmin(RecordAdmin[models.Spend]):
    list_display = ("at", "chat", "agent", "user", "input_tokens", "output_tokens", "cost_usd")
    list_filter = ("repository", "agent", "of_review", "at")
    list_select_related = ("chat", "user")
    search_fields = ("repository__id", "chat__id", "chat__title")


@admin.register(models.Alert)
class AlertAdmin(RecordAdmin[models.Alert]):
    """A receiver is not listed, since its address is a secret."""

    list_display = ("created_at", "event", "title", "receiver", "state", "tries", "due_at")
    list_filter = ("state", "event", "created_at")
    search_fields = ("id", "title", "chat__id")
    ordering = ("-created_at",)
