"""The Preview panel, and the way from Orca's own origin into a preview."""

from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from sessions_app.access import Need, requires
from sessions_app.actions.chats.elements import MOST_ELEMENTS
from sessions_app.models import Worktree
from sessions_app.queries.previews import Preview, origin_of, preview_origins, preview_url
from sessions_app.rules.refusals import Refusal
from sessions_app.web.previews.passes import Pass, digest_of

ENTRANCE = "/__orca/enter"


@require_safe
@requires(Need.OPERATE)
def panel(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    origins = preview_origins(request)
    context = {
        "worktree": get_object_or_404(Worktree, id=worktree_id),
        "origins": origins,
        "why_not": "" if origins else why_no_previews(request),
        "most": MOST_ELEMENTS,
    }
    return render(request, "workbench/preview.html", context)


@require_safe
@requires(Need.OPERATE)
def enter(request: HttpRequest, worktree_id: UUID, port: int) -> HttpResponse:
    """Leads to the preview's `?path=`, signing the browser in there on the way."""
    get_object_or_404(Worktree.objects.listed(), id=worktree_id)
    if not (url := preview_url(request, worktree_id, port)):
        raise Refusal("no_preview_domain", why_no_previews(request))
    origin = url.removesuffix("/")
    session = digest_of(request.session.session_key or "")
    held = Pass(session, origin_of(request), origin, request.LANGUAGE_CODE)
    query = {
        "ticket": held.ticket(Preview(worktree_id, port)),
        "path": request.GET.get("path", "/"),
    }
    return HttpResponseRedirect(f"{origin}{ENTRANCE}?{urlencode(query)}")


def why_no_previews(request: HttpRequest) -> str:
    return _(
        "A preview needs a host name of its own, and Orca cannot make one from “%(host)s”. Point a "
        "wildcard domain at Orca, set ORCA_PREVIEW_DOMAIN to it, and start Orca again. Or open "
        "Orca as localhost, through an SSH tunnel if it is on another machine."
    ) % {"host": request.get_host()}
