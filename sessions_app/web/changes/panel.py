"""The Changes panel. Its list comes first, and each file's diff when that is opened."""

from typing import Any
from uuid import UUID

from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.cache import patch_cache_control
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from sessions_app.access import Need, requires
from sessions_app.git.changes import ChangedFile, Position
from sessions_app.git.trees import LINK
from sessions_app.models import Message, Worktree
from sessions_app.queries import diffs
from sessions_app.rules.hunks import carry
from sessions_app.rules.refusals import Refusal
from sessions_app.web.changes import diff_view, jobs
from sessions_app.web.chat import regions

TURNS_OFFERED = 50
# Small files are open from the start, until the panel holds this much.
MOST_OPEN_FILES, MOST_OPEN_LINES, LONGEST_OPEN_FILE = 20, 1500, 400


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
    context |= {
        "position": position,
        "changes": changes,
        "rows": _rows(changes.files, may_discard=_is_uncommitted(scope, position)),
        "added": sum(file.added for file in changes.files),
        "removed": sum(file.removed for file in changes.files),
        "has_base": position.branch and position.base and position.branch != position.base,
    }
    return render(request, "changes/panel.html", context)


@require_safe
@requires(Need.VIEW)
def diff(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree, asked = get_object_or_404(Worktree, id=worktree_id), request.GET
    try:
        hunks, cut = diffs.read_diff(worktree, asked.get("old", ""), asked.get("new", ""))
    except Refusal as refusal:
        return render(request, "changes/diff.html", {"trouble": refusal.message})
    split = all(asked.get(name) for name in ("split", "old", "new"))  # one side needs no split
    lines = diff_view.draw(hunks, asked.get("path", "")[-255:], split=split)
    response = render(request, "changes/diff.html", {"lines": lines, "split": split, "cut": cut})
    patch_cache_control(response, private=True, max_age=60 * 60)  # blobs never change
    return response


@require_safe
@requires(Need.VIEW)
def line(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """Where a commented line of one blob is in another."""
    worktree, asked = get_object_or_404(Worktree, id=worktree_id), request.GET
    try:
        number = int(asked.get("line", ""))
        hunks, cut = diffs.read_diff(worktree, asked.get("old", ""), asked.get("new", ""))
    except (Refusal, ValueError):
        return JsonResponse({"line": None})
    return JsonResponse({"line": carry(hunks, number, cut=cut)})


@require_safe
@requires(Need.VIEW)
def notice(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    return HttpResponse(regions.worktree_notice(worktree, polls=True))


def _is_uncommitted(scope: str, position: Position) -> bool:
    return scope == diffs.UNCOMMITTED or (scope == diffs.BASE and not position.ahead)


def _rows(files: list[ChangedFile], *, may_discard: bool) -> SafeString:
    """Not a template, which would take most of a second for a few thousand files."""
    statuses = {
        "added": (_("Added"), "A"),
        "modified": (_("Modified"), "M"),
        "deleted": (_("Deleted"), "D"),
        "renamed": (_("Renamed"), "R"),
    }
    discard = format_html('<button class="link quiet" data-discard>{}</button>', _("Discard"))
    rows, open_files, open_lines = [], 0, 0
    for file in files:
        size = file.added + file.removed
        is_open = 0 < size <= min(LONGEST_OPEN_FILE, MOST_OPEN_LINES - open_lines)
        is_open = is_open and open_files < MOST_OPEN_FILES and file.status != "deleted"
        open_files, open_lines = open_files + is_open, open_lines + size * is_open
        folder, slash, name = file.path.rpartition("/")
        rows.append(
            format_html(
                '<details class="file" data-path="{path}" data-blobs="{blobs}"{open}>'
                '<summary class="row" title="{title}">'
                '<span class="status {status}" role="img" aria-label="{label}">{letter}</span>'
                '<span class="clip folder dim">{folder}</span><span class="clip">{name}</span>'
                '<span class="end dim clip">{note}</span>{counts}</summary>'
                '<div class="tools small">{discard}</div></details>',
                path=file.path,
                blobs=f"old={file.old_blob}&new={file.new_blob}" if size else "",
                open=" open" if is_open else "",
                title=file.path,
                status=file.status,
                label=statuses[file.status][0],
                letter=statuses[file.status][1],
                folder=folder + slash,
                name=name,
                note=_note(file),
                counts=_counts(file),
                discard=discard if may_discard else "",
            )
        )
    return mark_safe("".join(rows))


def _counts(file: ChangedFile) -> SafeString:
    added = f'<span class="ok">+{file.added:d}</span>' if file.added else ""
    removed = f'<span class="bad">\N{MINUS SIGN}{file.removed:d}</span>' if file.removed else ""
    return mark_safe(added + removed)


def _note(file: ChangedFile) -> str:
    if file.staged_only:
        return _("staged only")
    if file.old_path:
        return _("was %(path)s") % {"path": file.old_path}
    if file.kind != "text":
        kinds = {"binary": _("binary"), "large": _("too large to show")}
        return kinds.get(file.kind) or _("repository")
    if LINK in (file.old_mode, file.new_mode):
        return _("link")
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        return _("now executable") if file.new_mode.endswith("755") else _("no longer executable")
    return ""
