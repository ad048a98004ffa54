"""The form that lands one branch or many, and the dialog that follows one entry."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from review_app.controller.landings import drafted_message
from review_app.landing import actions, following
from review_app.landing.actions import Wish
from review_app.models import Landing
from review_app.web.checks import SHOWN
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands
from sessions_app.git.changes import Position
from sessions_app.models import Repository, Role, Worktree
from sessions_app.queries import diffs
from sessions_app.rules.refusals import BadInput, Refusal, Unavailable
from sessions_app.web.shell.dialogs import Prose, Typed, dialog, requester_of


class LandForm(forms.Form):
    squash = forms.BooleanField(required=False)
    message = Prose(required=False)
    despite_check = forms.BooleanField(required=False)


@dataclass(frozen=True)
class Candidate:
    worktree: Worktree
    base: str = ""
    commits: int = 0
    uncommitted: int = 0
    is_working: bool = False
    commit_message: str = ""
    review_trouble: str = ""
    trouble: str = ""  # why it cannot be landed now
    merging: bool = False
    commit: bool = True
    despite_review: bool = False


@requires(Need.OPERATE_SOMEWHERE)
def land(request: HttpRequest) -> HttpResponse:
    worktrees, given = _chosen(request), request.POST
    repositories = list(dict.fromkeys(worktree.repository for worktree in worktrees))

    def act(requester: Requester, typed: Typed) -> HttpResponse | None:
        ticked = {*given.getlist("land"), *given.getlist("despite_review")}
        wanted = [each for each in worktrees if str(each.id) in ticked]
        if not wanted:
            raise BadInput("bad_selection", _("Nothing is ticked to land."))
        for repository in repositories:
            _accept_offer(requester, repository, given)
        wishes = [(each.id, _wish(each, typed, given)) for each in wanted]
        first, *others = actions.land_all(requester, wishes)["landings"]
        return None if others or len(worktrees) > 1 else _draw(request, UUID(first["id"]))

    def facts() -> Typed:
        candidates = [_as_typed(_candidate(each), given) for each in worktrees]
        return {
            "candidates": candidates,
            "bases": list(dict.fromkeys(each.base for each in candidates if each.base)),
            "can_land": any(not each.trouble for each in candidates),
            "repositories": repositories,
        }

    return dialog(request, "landing/land.html", LandForm, act, facts)


@require_safe
@requires(Need.VIEW)
def landing(request: HttpRequest, landing_id: UUID) -> HttpResponse:
    return _draw(request, landing_id)


@require_POST
@requires(Need.OPERATE)
def decide(request: HttpRequest, landing_id: UUID) -> HttpResponse:
    requester, choice = requester_of(request), request.POST.get("choice")
    try:
        if choice == "take_out":
            actions.cancel_landing(requester, landing_id)
        else:
            how = (choice == "despite_check", choice == "approve_tests")
            actions.retry_landing(requester, landing_id, *how, seen_tip=request.POST.get("tip"))
    except Refusal as refusal:
        return _draw(request, landing_id, refusal.message)
    return _draw(request, landing_id)


def worktree_landing(worktree: Worktree) -> dict[str, Landing | None]:
    return {"landing": worktree.landings.open().first()}


def _draw(request: HttpRequest, landing_id: UUID, refusal: str = "") -> HttpResponse:
    found = get_object_or_404(Landing, id=landing_id)
    check = found.last_check
    streams = [check.tail] if check and check.unfinished else []
    streams += [check.stdout, check.stderr] if check else []
    context = {
        "landing": found,
        "check": check,
        "streams": [text[-SHOWN:] for text in streams if text],
        "operates": access_of(request).may(Role.OPERATE, found.worktree.repository_id),
        "refusal": refusal,
    }
    return render(request, "landing/landing.html", context)


def _chosen(request: HttpRequest) -> list[Worktree]:
    """In the order given. Whatever the user may not operate is left out."""
    try:
        ids = list(dict.fromkeys(map(UUID, request.GET.getlist("worktree"))))
    except ValueError:
        ids = []
    found = Worktree.objects.select_related("repository__host").filter(id__in=ids)
    operated = list(access_of(request).limit(found, "repository", Role.OPERATE))
    if not operated:
        raise Http404
    return sorted(operated, key=lambda worktree: ids.index(worktree.id))


def _candidate(worktree: Worktree) -> Candidate:
    try:
        about = diffs.describe_branch(worktree)
    except Refusal as refusal:
        if isinstance(refusal, Unavailable) and refusal.code != "worktree_preparing":
            raise
        return Candidate(worktree, trouble=refusal.message)
    position, earlier = Position(**about["position"]), worktree.landings.open().first()
    in_the_way = actions.review_in_the_way(worktree)
    candidate = Candidate(
        worktree,
        base=position.base,
        commits=position.ahead,
        uncommitted=about["uncommitted"],
        is_working=following.chat_at_work(worktree) is not None,
        commit_message=drafted_message(worktree),
        review_trouble=in_the_way.message if in_the_way else "",
    )
    if earlier and earlier.is_under_way:
        return replace(candidate, trouble=_("It is in the queue already."))
    if position.under_way:
        words = _("A %(what)s is under way there.") % {"what": position.under_way}
        return replace(candidate, trouble=words, merging=position.under_way == "merge")
    if position.branch in ("", position.base):
        return replace(candidate, trouble=_("It is not on a branch of its own."))
    if not (candidate.commits or candidate.uncommitted or candidate.is_working):
        return replace(candidate, trouble=_("It has nothing to land."))
    return candidate


def _as_typed(candidate: Candidate, given: QueryDict) -> Candidate:
    """For a form that is drawn again with a refusal."""
    id_ = str(candidate.worktree.id)
    if not given:
        return candidate
    return replace(
        candidate,
        commit=id_ in given.getlist("commit"),
        commit_message=given.get(f"message-{id_}", candidate.commit_message),
        despite_review=id_ in given.getlist("despite_review"),
    )


def _wish(worktree: Worktree, typed: Typed, given: QueryDict) -> Wish:
    id_ = str(worktree.id)
    return Wish(
        squash=typed["squash"],
        message=typed["message"] if typed["squash"] else "",
        commit=id_ in given.getlist("commit") and (given.get(f"message-{id_}", "") or True),
        despite_check=typed["despite_check"] and not worktree.repository.can_run_checks,
        despite_review=id_ in given.getlist("despite_review"),
    )


def _accept_offer(requester: Requester, repository: Repository, given: QueryDict) -> None:
    """The commands come from the form, so they are those that the user saw."""
    if str(repository.id) in given.getlist("offer") and not repository.check_command:
        names = ("check_command", "setup_command")
        shown: dict[str, Any] = {name: given.get(f"{name}-{repository.id}") for name in names}
        commands.change_repository(Requester(requester.user), repository.id, shown)
