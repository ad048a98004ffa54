"""The Changes panel. Its list comes first, and each file's diff when that is opened."""

from typing import Any
from uuid import UUID

from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from sessions_app.access import Need, access_of, requires
from sessions_app.git.changes import Position
from sessions_app.models import Message, Role, Worktree
from sessions_app.queries import diffs
from sessions_app.rules.refusals import Refusal
from sessions_app.web.changes import jobs, rows
from sessions_app.web.chat import regions

TURNS_OFFERED = 50


@require_safe
@requires(Need.VIEW)
def panel(request: HttpRequest, worktree_id: UUID, chat_id: UUID | None = None) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    scope = request.GET.get("scope") or diffs.BASE
    turns = Message.objects.filter(chat=chat_id, item__rewound_by=None).exclude(tree_before="")
    latest = turns.order_by("-item__seq").values_list("id", Left("text", 80))[:TURNS_OFFERED]
    context: dict[str, Any] = {"worktree": worktree, "scope": scope, **jobs.for_panel(worktree)}
    context["turns"] = {str(id_): text for id_, text in latest}
    try:
        position, changes = diffs.read_changes(worktree, scope)
    except Refusal as refusal:
        return render(request, "changes/panel.html", context | {"trouble": refusal.message})
    operates = access_of(request).may(Role.OPERATE, worktree.repository_id)
    may_discard = operates and _is_uncommitted(scope, position)
    context |= {
        "position": position,
        "changes": changes,
        "rows": rows.draw(changes.files, may_open=operates, may_discard=may_discard),
        "added": sum(file.added for file in changes.files),
        "removed": sum(file.removed for file in changes.files),
        "has_base": position.branch and position.base and position.branch != position.base,
    }
    return render(request, "changes/panel.html", context)


@require_safe
@requires(Need.VIEW)
def notice(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    return HttpResponse(regions.worktree_notice(worktree, polls=True))


def _is_uncommitted(scope: str, position: Position) -> bool:
    return scope == diffs.UNCOMMITTED or (scope == diffs.BASE and not position.ahead)
