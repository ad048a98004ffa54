"""The forms that archive, restore and remove what is ticked. Each posts the rows that it showed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django_htmx.http import trigger_client_event

from review_app.board import tidying
from review_app.web.board.drawing import Board
from review_app.web.board.work import Work
from sessions_app.access import Access, Need, access_of, requires
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Role, Worktree
from sessions_app.rules.refusals import Refusal
from sessions_app.web.shell import feed
from sessions_app.web.shell.dialogs import Typed, dialog


class RemovalForm(forms.Form):
    delete_branches = forms.BooleanField(required=False)


@requires(Need.OPERATE_SOMEWHERE)
def archive(request: HttpRequest, archived: bool) -> HttpResponse:
    worktrees, chats = _named(request)

    def act(requester: Requester, _typed: Typed) -> HttpResponse | None:
        left = tidying.archive_work(requester, worktrees, chats, archived)["left"]
        count = len(worktrees) + len(chats) - len(left)
        words = _("Archived %d.") % count if count else _("Nothing was archived.")
        return _report(request, words, left) if left else None

    def facts() -> Typed:
        return {
            "chosen": _chosen(request, worktrees + chats, lambda work: work.is_archived != archived)
        }

    return dialog(request, "board/archive.html", forms.Form, act, facts, archived=archived)


@requires(Need.OPERATE_SOMEWHERE)
def remove(request: HttpRequest) -> HttpResponse:
    (worktrees, _chats), only_landed = _named(request), "landed" in request.GET

    def act(requester: Requester, typed: Typed) -> HttpResponse:
        how = (worktrees, only_landed, typed["delete_branches"])
        landed = [work.id for work in board_for(request).removable]
        outcome = tidying.once_removed(tidying.remove_work(requester, *how, landed=landed))
        count = len(outcome["removed"])
        words = ngettext("Removed %d worktree.", "Removed %d worktrees.", count) % count
        return _report(request, words, outcome["left"], outcome["warnings"])

    def facts() -> Typed:
        if not only_landed or request.method == "POST":
            chosen = _chosen(request, worktrees, lambda work: not work.in_place)
        elif not (chosen := board_for(request).removable):
            raise Refusal("nothing_chosen", _("Nothing that has landed is left to remove."))
        return {"chosen": chosen, "some_landed": any(work.has_landed for work in chosen)}

    return dialog(request, "board/remove.html", RemovalForm, act, facts)


def board_for(request: HttpRequest) -> Board:
    board = feed.overview_for(request).board
    assert isinstance(board, Board)
    return board


def require_operated(access: Access, worktrees: Sequence[UUID], chats: Sequence[UUID] = ()) -> None:
    """Staff too are told of an id that names nothing."""
    named: list[tuple[Any, Sequence[UUID], str]] = [
        (Worktree.objects.all(), worktrees, "repository"),
        (Chat.objects.listed(), chats, "worktree__repository"),
    ]
    for rows, ids, repository in named:
        operated = access.limit(rows.filter(id__in=ids), repository, Role.OPERATE)
        for id_ in set(ids) - set(operated.values_list("id", flat=True)):
            Access(viewed=access.viewed).require(Role.OPERATE, rows.filter(id=id_), repository)


def _named(request: HttpRequest) -> tuple[list[UUID], list[UUID]]:
    given = request.POST or request.GET
    worktrees, chats = _ids(given, "worktree"), _ids(given, "chat")
    require_operated(access_of(request), worktrees, chats)
    return worktrees, chats


def _chosen(request: HttpRequest, ids: list[UUID], applies: Callable[[Work], bool]) -> list[Work]:
    every = (entry.work for entry in board_for(request).entries)
    if chosen := [work for work in every if work.id in ids and applies(work)]:
        return chosen
    raise Refusal("nothing_chosen", _("This no longer applies to any of the work that you chose."))


def _ids(given: QueryDict, name: str) -> list[UUID]:
    ids = []
    for value in given.getlist(name):
        with suppress(ValueError):
            ids.append(UUID(value))
    return ids


def _report(
    request: HttpRequest, words: str, left: list[tidying.Left], warnings: Sequence[str] = ()
) -> HttpResponse:
    titles = {str(entry.work.id): entry.work.title for entry in board_for(request).entries}
    reasons = [(titles.get(each["worktree"], _("A worktree")), each["message"]) for each in left]
    context = {"words": words, "left": reasons, "warnings": warnings}
    return trigger_client_event(render(request, "board/report.html", context), "board-done")
