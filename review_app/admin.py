from django.contrib import admin

from review_app import models
from sessions_app.admin import RecordAdmin


@admin.register(models.Task)
class TaskAdmin(RecordAdmin[models.Task]):
    list_display = ("created_at", "__str__", "phase", "pause_reason", "revision", "chat")
    list_filter = ("phase", "pause_reason", "created_at")
    list_select_related = ("chat",)
    search_fields = ("id", "objective", "chat__id", "chat__title")
    ordering = ("-created_at",)


@admin.register(models.TaskEvent)
class TaskEventAdmin(RecordAdmin[models.TaskEvent]):
    list_display = ("at", "task", "revision", "what", "detail", "phase")
    list_filter = ("what", "at")
    list_select_related = ("task",)
    search_fields = ("task__id", "task__objective")


class ReadInline(admin.TabularInline):  # type: ignore[type-arg]
    model = models.Read
    fields = ("source", "seq", "path", "start", "end", "total", "image", "receipt", "digest")


@admin.register(models.Review)
class ReviewAdmin(RecordAdmin[models.Review]):
    inlines = (ReadInline,)
    list_display = ("created_at", "kind", "state", "verdict", "skipped", "agent", "retries", "task")
    list_filter = ("kind", "state", "verdict", "agent", "created_at")
    list_select_related = ("task",)
    search_fields = ("id", "finding", "task__id", "task__objective", "chat__id")
    ordering = ("-created_at",)


@admin.register(models.Attempt)
class AttemptAdmin(RecordAdmin[models.Attempt]):
    list_display = ("started_at", "review", "number", "cause", "supplements", "ended_at")
    list_filter = ("cause", "started_at")
    list_select_related = ("review",)
    search_fields = ("review__id", "review__task__id")


@admin.register(models.Fault)
class FaultAdmin(RecordAdmin[models.Fault]):
    list_display = ("at", "kind", "response", "review", "attempt")
    list_filter = ("kind", "response", "at")
    list_select_related = ("review", "attempt")
    search_fields = ("message", "review__id", "review__task__id")
    ordering = ("-at",)


@admin.register(models.Outcome)
class OutcomeAdmin(RecordAdmin[models.Outcome]):
    list_display = ("requirement", "status", "basis", "method", "review")
    list_filter = ("status", "basis", "method", "source")
    list_select_related = ("review",)
    search_fields = ("requirement", "finding", "review__id", "review__task__id")
    ordering = ("-id",)


@admin.register(models.Check)
class CheckAdmin(RecordAdmin[models.Check]):
    list_display = ("started_at", "__str__", "state", "exit_code", "purpose", "worktree", "review")
    list_filter = ("state", "purpose", "sandboxed", "reused")
    list_select_related = ("review", "worktree")
    search_fields = ("review__id", "review__task__id", "worktree__id", "worktree__branch")
    ordering = ("-id",)


@admin.register(models.Landing)
class LandingAdmin(RecordAdmin[models.Landing]):
    list_display = (
        "created_at",
        "__str__",
        "state",
        "code",
        "rounds",
        "user",
        "despite_check",
        "despite_review",
    )
    list_filter = ("state", "despite_check", "despite_review", "created_at")
    list_select_related = ("user",)
    search_fields = ("id", "branch", "base", "commit", "worktree__id")
    ordering = ("-created_at",)


class EntrantInline(admin.TabularInline):  # type: ignore[type-arg]
    model = models.Entrant
    fields = ("letter", "chat", "state", "cause", "own_check", "rank", "finding", "is_kept")


@admin.register(models.Race)
class RaceAdmin(RecordAdmin[models.Race]):
    inlines = (EntrantInline,)
    list_display = ("created_at", "__str__", "state", "result", "is_settled", "repository")
    list_filter = ("state", "result", "is_settled", "created_at")
    list_select_related = ("repository",)
    search_fields = ("id", "text", "summary", "entrants__chat__id")
    ordering = ("-created_at",)
