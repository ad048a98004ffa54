"""A changed file's versions. Each is named by its blob, so a browser may keep the answer."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.cache import patch_cache_control
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from orca_web.platform.translating import translated
from sessions_app.access import Need, requires
from sessions_app.models import Worktree
from sessions_app.queries import diffs
from sessions_app.rules import images
from sessions_app.rules.hunks import carry
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.web.changes import diff_view


class ContextForm(forms.Form):
    """The lines from `start` to `end`, of a gap that hides those from `first` to `last`."""

    first, start, end, last = (forms.IntegerField(min_value=1, max_value=10**9) for _n in range(4))
    shift = forms.IntegerField(min_value=-(10**9), max_value=10**9)


@require_safe
@requires(Need.VIEW)
def diff(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree, asked = get_object_or_404(Worktree, id=worktree_id), request.GET
    old, new, shows = asked.get("old", ""), asked.get("new", ""), asked.get("shows", "lines")
    split = bool(asked.get("split") and old and new)  # one side needs no split
    context: dict[str, object] = {"worktree": worktree, "split": split}
    if "image" in shows:
        context["images"] = [(_("Before"), "del", old), (_("After"), "add", new)]
    if "lines" in shows:
        try:
            hunks, context["cut"], length = diffs.read_diff_to_show(worktree, old, new)
        except Refusal as refusal:
            return render(request, "changes/diff.html", {"trouble": refusal.message})
        context["lines"] = diff_view.draw(hunks, _path(request), split=split, length=length)
    return _kept(render(request, "changes/diff.html", context))


@require_safe
@requires(Need.VIEW)
def more_lines(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """What takes a gap's place: some of its lines, and a smaller gap for the rest."""
    worktree, form = get_object_or_404(Worktree, id=worktree_id), ContextForm(request.GET)
    asked = form.cleaned_data if form.is_valid() else None
    try:
        if not asked or not 0 <= asked["end"] - asked["start"] < diff_view.MOST_REVEALED:
            message = _("Ask for between 1 and %(most)d lines.")
            raise BadInput("bad_range", message % {"most": diff_view.MOST_REVEALED})
        lines = diffs.read_lines(worktree, request.GET.get("new", ""), asked["start"], asked["end"])
    except Refusal as refusal:
        return render(request, "changes/diff.html", {"trouble": refusal.message})
    gap = diff_view.Gap(asked["first"], asked["last"], asked["shift"])
    split = bool(request.GET.get("split"))
    drawn = diff_view.draw_revealed(gap, asked["start"], lines, _path(request), split=split)
    return _kept(HttpResponse(drawn))


@require_safe
@requires(Need.VIEW)
def image(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    worktree = get_object_or_404(Worktree, id=worktree_id)
    try:
        content = diffs.read_image(worktree, request.GET.get("blob", ""))
        if not (kind := images.shown_type(content)):
            raise BadInput("not_an_image", _("This is not an image that a browser can show."))
    except Refusal as refusal:
        return JsonResponse(
            {"code": refusal.code, "message": translated(refusal.message)}, status=refusal.status
        )
    return _kept(HttpResponse(content, content_type=kind, headers=images.HEADERS))


@require_safe
@requires(Need.VIEW)
def line(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    """Where lines of one blob begin in another, or in the file at `path` as it is now."""
    worktree, asked = get_object_or_404(Worktree, id=worktree_id), request.GET
    try:
        number, end_line = int(asked.get("line", "")), int(asked.get("end_line", 0))
        new = asked.get("new", "")
        if "path" in asked:
            files = diffs.read_changes(worktree)[1].files
            new = next((file.new_blob for file in files if file.path == asked["path"]), "")
        hunks, cut = diffs.read_diff(worktree, asked.get("old", ""), new)
    except (Refusal, ValueError):
        return JsonResponse({"line": None})
    return JsonResponse({"line": carry(hunks, number, end_line, cut=cut)})


def _path(request: HttpRequest) -> str:
    return request.GET.get("path", "")[-255:]


def _kept(response: HttpResponse) -> HttpResponse:
    patch_cache_control(response, private=True, max_age=60 * 60)
    return response
