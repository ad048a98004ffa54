"""The Files panel's pieces, and what the palette finds among a worktree's files."""

import base64
import posixpath
from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from orca_web.platform.text import storable
from orca_web.platform.translating import translated
from sessions_app.access import Need, requires
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Worktree
from sessions_app.queries import host_calls
from sessions_app.queries.files import ask
from sessions_app.rules import images
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.web.chat import markdown
from sessions_app.web.chat.file_links import FileLinks

MOST_FILTERED, MOST_IN_PALETTE, MOST_STAMPS = 100, 8, 50
LONGEST_RENDERED = 200_000  # characters


def piece(view: Callable[[HttpRequest, Worktree], HttpResponse]) -> Callable[..., HttpResponse]:
    """A script fetches it, and is refused as the API would refuse."""

    @require_safe
    @requires(Need.OPERATE)
    @wraps(view)
    def answer(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
        try:
            return view(request, find_worktree(worktree_id))
        except Refusal as refusal:
            body = {"code": refusal.code, "message": translated(refusal.message)}
            return JsonResponse(body, status=refusal.status)

    return answer


@piece
def panel(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    context = {"worktree": worktree, "pictures": " ".join(images.TYPES)}
    return render(request, "workbench/files/panel.html", context)


@piece
def folder(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    """`from` is how many of its entries to pass over."""
    asked, first = request.GET.get("path", ""), request.GET.get("from", "")[:9]
    skip = int(first) if first.isdecimal() else 0
    listing = ask(worktree, host_calls.list_folder, asked, worktree.repository.is_git, skip)
    context = {"listing": listing, "skip": skip, "next": skip + len(listing.entries)}
    return render(request, "workbench/files/folder.html", context)


@piece
def stamps(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    paths = request.GET.getlist("path")[:MOST_STAMPS]
    return JsonResponse({"stamps": ask(worktree, host_calls.read_stamps, paths)})


@piece
def names(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    """For the panel's filter, or with `palette` for that."""
    in_palette = "palette" in request.GET
    most = MOST_IN_PALETTE if in_palette else MOST_FILTERED
    found = ask(worktree, host_calls.find_files, _typed(request), most)
    context = {
        "found": [(each, *posixpath.split(each)) for each in found],
        "in_palette": in_palette,
        "is_cut": len(found) == most,
    }
    return render(request, "workbench/files/names.html", context)


@piece
def lines(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    typed = _typed(request)
    hits = ask(worktree, host_calls.find_text, typed, worktree.repository.is_git) if typed else []
    return render(request, "workbench/files/lines.html", {"hits": hits})


@piece
def picture(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    asked = request.GET.get("path", "")
    if not (kind := images.TYPES.get(posixpath.splitext(asked)[1].lower())):
        raise BadInput("not_a_picture", _("This is not a kind of picture that Orca shows."))
    content = base64.b64decode(ask(worktree, host_calls.read_picture, asked))
    return HttpResponse(content, content_type=kind, headers=images.HEADERS)


@piece
def prose(request: HttpRequest, worktree: Worktree) -> HttpResponse:
    file = ask(worktree, host_calls.read_text, request.GET.get("path", ""))
    if len(file.text) > LONGEST_RENDERED:
        words = _("Markdown is rendered up to %(limit)s characters. Choose Source to read this.")
        raise BadInput("too_long_to_render", words % {"limit": f"{LONGEST_RENDERED:,}"})
    pictures = reverse("files_picture", args=[worktree.id])
    links = FileLinks(worktree.path, posixpath.dirname(file.path), pictures)
    return HttpResponse(markdown.render(file.text, links))


def _typed(request: HttpRequest) -> str:
    return storable(request.GET.get("q", "")[:500]).strip().partition("\n")[0]


urlpatterns = [
    path(f"worktrees/<uuid:worktree_id>/files/{view.__name__}", view, name=f"files_{view.__name__}")
    for view in (panel, folder, stamps, names, lines, picture, prose)
]
