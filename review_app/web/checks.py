"""A check's dialog, which follows it as it runs, and a worktree's latest result."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from review_app import actions
from review_app.models import Check
from review_app.rules.states import Purpose
from sessions_app.access import Need, access_of, requires
from sessions_app.models import Role, Worktree
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell.dialogs import requester_of

SHOWN = 100_000  # characters of the end of each stream


@require_POST
@requires(Need.OPERATE)
def run(request: HttpRequest, worktree_id: UUID) -> HttpResponse:
    try:
        asked = actions.run_check(requester_of(request), worktree_id, "again" in request.POST)
    except Refusal as refusal:
        return render(request, "dialogs/outcome.html", {"trouble": refusal.message})
    return draw_check(request, _users_check(worktree_id, asked["number"]))


@require_safe
@requires(Need.VIEW)
def users_check(request: HttpRequest, worktree_id: UUID, number: int) -> HttpResponse:
    return draw_check(request, _users_check(worktree_id, number))


def draw_check(request: HttpRequest, check: Check, **instead: object) -> HttpResponse:
    streams = [text for text in (check.stdout, check.stderr) if text] or [check.tail]
    operates = access_of(request).may(Role.OPERATE, check.worktree.repository_id)
    job = check.worktree.jobs.open().filter(arguments__check=check.id).first()
    context = {
        "check": check,
        "url": address_of(check),
        "streams": [text[-SHOWN:] for text in streams if text],
        "cut": max(map(len, streams)) > SHOWN,
        "base": check.on_base if check.purpose == Purpose.CHECK and check.failed else None,
        "goes_on": check.unfinished or job,
        "job": job if operates else None,
        "may_repeat": operates and not check.review,
        "may_send": operates and check.failed and check == actions.failure_to_send(check.worktree),
    }
    return render(request, "reviews/check.html", context | instead)


def worktree_check(worktree: Worktree) -> dict[str, Any]:
    check = actions.latest_check(worktree)
    return {"worktree": worktree, "check": check, "url": check and address_of(check)}


def address_of(check: Check) -> str:
    if check.review_id:
        return reverse("check", args=[check.review_id, check.number])
    return reverse("users_check", args=[check.worktree_id, check.number])


def _users_check(worktree_id: UUID, number: int) -> Check:
    own = Check.objects.filter(worktree=worktree_id, review=None, purpose=Purpose.CHECK)
    return get_object_or_404(own, number=number)
