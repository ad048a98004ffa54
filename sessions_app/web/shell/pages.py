"""The shell's pages. Looking at one changes nothing."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from orca_web.platform.translating import translated
from sessions_app.access import Need, access_of, requires
from sessions_app.models import Attachment, Chat, FullText, Item, Role
from sessions_app.queries.previews import preview_origins
from sessions_app.rules import attachments
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.web.chat import regions, transcript
from sessions_app.web.live.frames import RELEASE
from sessions_app.web.shell import composer, feed


def find_chat(chat_id: UUID) -> Chat:
    chats = Chat.objects.select_related("lease", "turn", "error_item", "worktree__repository__host")
    if found := chats.filter(id=chat_id).first():
        return found
    raise NotFound(_("There is no such chat."))


@require_safe
@requires(Need.NO_ROLE)
def new_chat(request: HttpRequest) -> HttpResponse:
    """The board, or with `?worktree=` the page of that worktree."""
    access, wanted = access_of(request), request.GET.get("worktree")
    places = feed.overview_for(request).places
    if not places:
        welcome = {"title": _("New chat"), "hosts": access.hosts()}
        return in_shell(request, "shell/welcome.html", welcome)
    chosen = next((w for place in places for w in place.worktrees if str(w.id) == wanted), None)
    offered = composer.context(request, places, chosen)
    context = {
        "title": _("New chat") if chosen else _("Board"),
        "on_board": not chosen,
        "view_only": not offered["offer"],
        "chosen": chosen,
        "may_operate": chosen and access.may(Role.OPERATE, chosen.repository_id),
        "notice": regions.worktree_notice(chosen, polls=True) if chosen else "",
        "chats": chosen.chats.listed().order_by("-last_activity_at")[:500] if chosen else [],
    }
    return in_shell(request, "shell/new_chat.html", context | offered)


@require_safe
@requires(Need.VIEW)
def chat(request: HttpRequest, chat_id: UUID) -> HttpResponse:
    try:
        found = find_chat(chat_id)
    except NotFound as refusal:
        return refused(request, refusal)
    found = find_chat(found.parent_id) if found.parent_id else found  # which shows it in a card
    seq = request.GET.get("at", "")[:9]
    sought = found.shown_items.filter(seq=seq).first() if seq.isdecimal() else None
    may_operate = access_of(request).may(Role.OPERATE, found.worktree.repository_id)
    found.link_files(may_operate)
    context = {
        "title": str(found),
        "chat": found,
        "view_only": not may_operate,
        "may_operate": may_operate,
        "sought": sought,
        "page": transcript.page(found, reaching=sought.block if sought else None),
        "regions": regions.draw(found, staff=access_of(request).staff),
    }
    return in_shell(request, "chat/chat.html", context)


@require_safe
@requires(Need.VIEW)
def earlier(request: HttpRequest, chat_id: UUID, block: int) -> HttpResponse:
    found = get_object_or_404(Chat.objects.select_related("worktree"), id=chat_id)
    found.link_files(access_of(request).may(Role.OPERATE, found.worktree.repository_id))
    return render(request, "chat/page.html", {"chat": found, "page": transcript.page(found, block)})


@require_safe
@requires(Need.VIEW)
def full_text(request: HttpRequest, chat_id: UUID, seq: int, field: str) -> HttpResponse:
    item = get_object_or_404(Item, chat=chat_id, seq=seq)
    text = (
        item.text if field == "text" else get_object_or_404(FullText, item=item, field=field).text
    )
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


@require_safe
@cache_control(private=True, max_age=365 * 24 * 60 * 60, immutable=True)
@requires(Need.VIEW)
def attachment(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    """Anything but a plain image is only ever downloaded, so that it cannot run as our page."""
    found = get_object_or_404(Attachment, id=attachment_id)
    disposition = content_disposition_header(not found.image_type, found.name)
    return HttpResponse(
        found.read(),
        content_type=found.image_type or "application/octet-stream",
        headers={"Content-Disposition": disposition},
    )


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return in_shell(
        request, "shell/not_found.html", {"title": translated(refusal.message)}, refusal.status
    )


def in_shell(
    request: HttpRequest, view: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """The view alone for a move within the shell, and the shell around it for a page load."""
    if getattr(request, "htmx", False):
        return render(request, view, context, status=status)
    access = access_of(request)
    shell = {
        "view": view,
        "feed": feed.draw(feed.overview_for(request)),
        "access": access.stamp,
        "operates": access.staff or access.operated,
        "release": RELEASE,
        "languages": settings.LANGUAGES,
        "banner": settings.ORCA.banner,
        "attachment_bytes": attachments.MAX_BYTES,
        "is_team": User.objects.count() > 1,
    }
    response = render(request, "shell/shell.html", context | shell, status=status)
    vars(response)["frames"] = preview_origins(request)  # for its Content-Security-Policy
    return response
