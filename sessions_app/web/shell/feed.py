"""The sidebar: every repository, worktree and recent chat, in a fixed number of queries."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from sessions_app.access import Access, access_of
from sessions_app.models import Chat, Message, Repository, Request, Role, Worker, Worktree
from sessions_app.queries.serializers import shown_state
from sessions_app.rules.lease import LeaseState, OwnerVerdict
from sessions_app.rules.messages import MessageState
from sessions_app.rules.problems import STOPPAGES, Code, ProblemKind
from sessions_app.rules.status import UNDER_WAY, Status, Supervision
from sessions_app.supervision import Board, supervisor
from sessions_app.web.changes import jobs

KEPT_FOR, LEAST_REST = 10, 0.1  # seconds
SHARE_OF_TIME = 0.1
RECENT_CHATS = 100  # the rest are listed on their worktree's page
SHOWN = ("worktree", "title", "status", "error_item", "unread", "last_activity_at", "supervision")


@dataclass(frozen=True)
class Place:
    repository: Repository
    worktrees: list[Worktree]


@dataclass(frozen=True)
class Row:
    chat: Chat
    mark: str  # a status, or "starting" or "unread"
    label: str  # what the mark means
    needs_you: bool
    has_news: bool = False
    unsent: bool = False  # its last message


class Overview:
    """What the sidebar and the board are drawn from."""

    def __init__(self, access: Access) -> None:
        self.access, self.served = access, _served_hosts()
        self.rows, self.places = rows(access), repositories(access)
        self.doing = jobs.for_sidebar()

    @cached_property
    def board(self) -> Board:
        return supervisor().board(self)


def overview_for(request: HttpRequest) -> Overview:
    known: Overview | None = vars(request).get("overview")
    return known or vars(request).setdefault("overview", Overview(access_of(request)))


def repositories(access: Access) -> list[Place]:
    worktrees = defaultdict(list)
    for worktree in access.limit(Worktree.objects.listed(), "repository").order_by("created_at"):
        worktrees[worktree.repository_id].append(worktree)
    found = access.limit(Repository.objects.select_related("host"), "id").order_by("created_at")
    for repository in found:
        for worktree in worktrees[repository.id]:
            worktree.repository = repository
    return [Place(each, worktrees[each.id]) for each in found]


def rows(access: Access) -> list[Row]:
    found, served = [], _served_hosts()
    for c in _chats(access):
        row = _row(c, c.asking, unsent=c.unsent, waiting=c.waiting, served=c.host in served)
        may_act = access.may(Role.OPERATE, c.repository)
        goes_on = not row.needs_you and (c.waiting or row.mark in (Status.WORKING, "starting"))
        has_news = c.unread and not goes_on
        needs_you = row.needs_you and may_act
        found.append(replace(row, needs_you=needs_you, has_news=has_news, unsent=c.unsent))
    return found


def _served_hosts() -> set[UUID]:
    return set(Worker.objects.serving().values_list("host", flat=True))


def _chats(access: Access) -> QuerySet[Any]:
    unarchived = (
        access.limit(Chat.objects.listed(), "worktree__repository")
        .filter(archived_at=None)
        .exclude(worktree__state=Worktree.State.REMOVED)
    )
    recent = unarchived.order_by("-last_activity_at").values("id")[:RECENT_CHATS]
    active = ~Q(status=Status.IDLE) | ~Q(lease__state=LeaseState.RELEASED) | ~Q(supervision="")
    asking = Request.objects.filter(chat=OuterRef("id"), awaited=True, state=Request.State.OPEN)
    last = Message.objects.filter(chat=OuterRef("id"), number=OuterRef("last_message_number"))
    return (
        unarchived.filter(Q(id__in=recent) | active)
        .select_related("lease", "error_item__stoppage")
        .only(*SHOWN, "lease__state", "lease__phase", "lease__expires_at", "lease__sandboxed")
        .annotate(
            repository=F("worktree__repository"),
            host=F("worktree__repository__host"),
            asking=Subquery(asking.values("kind")[:1]),
            unsent=Exists(last.filter(state=MessageState.REJECTED)),
            waiting=Exists(last.due()),
        )
        .order_by("-created_at")
    )


def draw(overview: Overview) -> str:
    access, every, places = overview.access, overview.rows, overview.places
    doing, marks = overview.doing, overview.board.marks
    by_worktree: dict[UUID, list[Row]] = defaultdict(list)
    for row in every:
        by_worktree[row.chat.worktree_id].append(row)
    context = {
        "needs_you": overview.board.needs_you,
        "places": [
            (
                place.repository,
                access.may(Role.OPERATE, place.repository.id),
                [
                    (each, by_worktree[each.id], doing[each.id], marks.get(each.id))
                    for each in place.worktrees
                    if by_worktree[each.id] or not each.archived
                ],
            )
            for place in places
        ],
        "served": overview.served,
        "several_hosts": len({place.repository.host_id for place in places}) > 1,
        "staff": access.staff,
    }
    return render_to_string("shell/feed.html", context)


@dataclass(frozen=True)
class Drawing:
    begun_at: float
    html: str
    board: str
    next_at: float  # the process rests from the feed until then


class Audience(NamedTuple):
    access: Access
    on_board: bool
    language: str | None


class _Shared:
    """The sockets of one audience show the same feed, so one drawing serves all that wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._drawn: dict[Audience, Drawing] = {}

    def ready_at(self, moment: float, audience: Audience) -> float:
        """When to ask for one begun after that moment."""
        last = self._drawn.get(audience)
        return last.next_at if last and last.begun_at <= moment else 0

    def begun_after(self, moment: float, audience: Audience) -> Drawing:
        with self._lock:
            if audience not in self._drawn or self._drawn[audience].begun_at <= moment:
                now, spent = time.monotonic(), time.thread_time()
                overview = Overview(audience.access)
                html, board = draw(overview), overview.board.draw() if audience.on_board else ""
                rest = max(LEAST_REST, (time.thread_time() - spent) / SHARE_OF_TIME)
                kept = {who: d for who, d in self._drawn.items() if d.begun_at > now - KEPT_FOR}
                self._drawn = kept | {audience: Drawing(now, html, board, now + rest)}
            return self._drawn[audience]


shared = _Shared()


def _row(chat: Chat, asking: str | None, *, unsent: bool, waiting: bool, served: bool) -> Row:
    status, problem = shown_state(chat)
    if status == Status.NEEDS_INPUT:
        return Row(chat, status, _("answer") if asking == "question" else _("approve"), True)
    if status == Status.ERROR and chat.stoppage and chat.stoppage.goes_on_at:
        return Row(chat, "starting", _("at a limit"), False)
    if status == Status.ERROR and problem:
        if problem.code == Code.SIGNED_OUT:
            label = _("sign in")
        elif problem.code in STOPPAGES:
            label = _("limit") if problem.code == Code.RATE_LIMITED else _("budget")
        elif problem.code == Code.DISK_FULL:
            label = _("disk full")
        elif problem.kind is ProblemKind.TRANSIENT:
            label = _("no worker")
        elif unsent:
            label = _("not sent")
        else:
            label = _("interrupted") if problem.kind is ProblemKind.INTERRUPTED else _("failed")
        return Row(chat, status, label, True)
    if status == Status.WORKING:
        return Row(chat, status, _("working"), False)
    if chat.supervision in UNDER_WAY and not served:
        return Row(chat, Status.ERROR, _("no worker"), True)
    if chat.supervision in UNDER_WAY:
        reviewing = chat.supervision == Supervision.REVIEWING
        return Row(chat, Status.WORKING, _("reviewing") if reviewing else _("working"), False)
    if chat.supervision:
        label = _("approve") if chat.supervision == Supervision.APPROVAL else _("paused")
        return Row(chat, Status.NEEDS_INPUT, label, True)
    if waiting and chat.lease.starting and chat.lease.verdict is OwnerVerdict.LIVE:
        return Row(chat, "starting", _("starting"), False)
    if waiting and chat.lease.released and served:
        return Row(chat, "starting", _("waiting"), False)
    if unsent and chat.unread:  # with no error of the chat's own, as after a failed setup
        return Row(chat, Status.ERROR, _("not sent"), True)
    return Row(chat, "unread", _("unread"), False) if chat.unread else Row(chat, status, "", False)
