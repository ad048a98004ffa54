"""Reading every piece of work, in a fixed number of queries.

A piece of work is a worktree with its chats. In a repository's own checkout or a plain folder,
where nothing is landed, each chat is one.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from review_app.models import Check, Landing, Outlook, Overlap, PullRequest, Race, Review, Task
from review_app.rules.states import FINISHED, CheckState, Purpose, ReviewKind, ReviewState
from sessions_app.models import Chat, Item, Repository, Request, Role, Spend, Worktree, all_agents
from sessions_app.queries.sandbox_policy import only_staff_answer
from sessions_app.rules.status import UNDER_WAY, ChatRole, Status
from sessions_app.web.shell.feed import Overview, Row

IN_A_TURN = (Status.WORKING, Status.NEEDS_INPUT)
CATCHING_UP = timedelta(seconds=30)  # for an outlook, after its base has moved
UNSHOWN = ("last_check__stdout", "last_check__stderr", "last_check__probes", "suite_changes")
URGENCY = {Status.NEEDS_INPUT: 3, Status.ERROR: 2, Status.WORKING: 1, "starting": 1}


class ChatFacts(NamedTuple):
    id: UUID
    worktree: UUID
    parent: UUID | None
    role: str
    title: str
    agent: str
    archived_at: datetime | None
    last_activity_at: datetime
    cost_usd: float


@dataclass(eq=False)
class Work:
    repository: Repository
    worktree: Worktree
    in_place: bool
    operated: bool
    chats: list[ChatFacts]  # oldest first; the archived ones only if there are no others
    cost_usd: float
    is_unpriced: bool = False  # in part, at least
    live: Row | None = None  # the chat that most needs looking at, of those in the sidebar
    only_staff_answer: bool = False  # what that chat asks, and the reader is not staff
    calling: int = 0  # how many of its chats need the user
    agents: list[str] = field(default_factory=list)
    doing: list[str] = field(default_factory=list)  # its jobs
    outlook: Outlook | None = None
    overlaps: list[tuple["Work", list[str]]] = field(default_factory=list)
    check: Check | None = None
    review: Review | None = None
    landing: Landing | None = None
    just_landed: Landing | None = None
    pull_request: PullRequest | None = None
    task: Task | None = None
    request: Request | None = None
    running: dict[str, Any] | None = None  # a tool call

    @property
    def id(self) -> UUID:
        return self.chats[0].id if self.in_place else self.worktree.id

    @property
    def title(self) -> str:
        return next((chat.title for chat in self.chats if chat.title), str(self.worktree))

    @cached_property
    def chat_id(self) -> UUID | None:
        if self.live and self.live.mark != Status.IDLE:
            return self.live.chat.id
        return max(self.chats, key=lambda chat: chat.last_activity_at).id if self.chats else None

    @property
    def is_busy(self) -> bool:
        chat = self.live and self.live.chat
        return bool(chat and (chat.status in IN_A_TURN or chat.supervision in UNDER_WAY))

    @property
    def is_archived(self) -> bool:
        return bool(self.chats[0].archived_at) if self.chats else self.worktree.archived

    @cached_property
    def last_activity_at(self) -> datetime:
        moments = [chat.last_activity_at for chat in self.chats] or [self.worktree.created_at]
        if self.outlook:
            moments += [self.outlook.changed_at]
        return max(moments)

    @cached_property
    def has_landed(self) -> bool:
        """The queue and GitHub know of it before the outlook does."""
        outlook, pull = self.outlook, self.pull_request
        if not outlook:
            return False
        if (at := self.just_landed and self.just_landed.ended_at) and at > outlook.changed_at:
            return True
        if outlook.uncommitted:
            return False
        taken = (self.just_landed and self.just_landed.tip, pull and pull.is_merged and pull.head)
        return bool(outlook.landed_at) or outlook.head in taken

    @property
    def has_changes(self) -> bool:
        """That have yet to land."""
        if self.in_place or self.has_landed:
            return False
        if self.outlook:
            return self.outlook.changed_files > 0
        return bool(self.worktree.lines_added or self.worktree.lines_removed)

    @property
    def conflicts(self) -> list[str]:
        return self.outlook.conflicts if self.outlook and self.has_changes else []

    @property
    def review_is_outdated(self) -> bool:
        judged, now = self.review and self.review.files_identity, self.worktree.files_identity
        return bool(judged and now and judged != now)


def read_work(overview: Overview) -> list[Work]:
    visible = overview.access.limit(Worktree.objects.listed(), "repository").values("id")
    every = _pieces(overview)
    own = {work.id: work for work in every if not work.in_place}
    landings, lately = Landing.objects.filter(worktree__in=visible), timezone.now() - CATCHING_UP
    sources: dict[str, QuerySet[Any]] = {
        "outlook": Outlook.objects.filter(worktree__in=visible).defer("forecast"),
        "check": _latest_checks(visible),
        "landing": landings.open().select_related("last_check").defer(*UNSHOWN),
        "just_landed": landings.filter(state=Landing.State.LANDED, ended_at__gt=lately),
        "pull_request": PullRequest.objects.filter(worktree__in=visible),
    }
    for name, rows in sources.items():
        for row in rows:
            if work := own.get(row.worktree_id):
                row.worktree = work.worktree
                setattr(work, name, row)
    _add_reviews(every, visible)
    _add_overlaps(own, visible)
    _add_activity([work for work in every if work.live and work.live.mark in URGENCY])
    return every


def _pieces(overview: Overview) -> list[Work]:
    live = {row.chat.id: row for row in overview.rows}
    worktrees = [worktree for place in overview.places for worktree in place.worktrees]
    # A worktree that could not be made is listed nowhere, but its chat holds the user's message.
    unmade = {row.chat.worktree_id for row in overview.rows} - {each.id for each in worktrees}
    worktrees += Worktree.objects.filter(id__in=unmade).select_related("repository")
    places = {each.id: each.id in unmade or _is_a_place(each) for each in worktrees}
    chats, costs = defaultdict(list), defaultdict[UUID, float](float)
    own = [id_ for id_, is_a_place in places.items() if not is_a_place]
    wanted = Q(worktree__in=own) | Q(id__in=list(live)) | Q(parent__in=list(live))
    found = Chat.objects.filter(wanted).order_by("created_at").values_list(*ChatFacts._fields)
    for chat in map(ChatFacts._make, found):
        costs[chat.worktree] += chat.cost_usd
        costs[chat.parent or chat.id] += chat.cost_usd
        if chat.role == ChatRole.USER:
            chats[chat.worktree].append(chat)

    every, labels = [], {name: agent.label for name, agent in all_agents().items()}
    for worktree in worktrees:
        its, about = chats[worktree.id], (worktree.repository, worktree, places[worktree.id])
        operated = overview.access.may(Role.OPERATE, worktree.repository_id)
        if places[worktree.id]:
            every += [Work(*about, operated, [chat], costs[chat.id]) for chat in its]
        else:
            its = [chat for chat in its if not chat.archived_at] or its
            every.append(Work(*about, operated, its, costs[worktree.id]))
            every[-1].doing = overview.doing[worktree.id]
    unpriced = Spend.objects.filter(cost_usd=None, chat__in=Chat.objects.filter(wanted))
    unknown = {
        id_ for ids in unpriced.values_list("chat", "chat__worktree").distinct() for id_ in ids
    }
    for work in every:
        work.is_unpriced = work.id in unknown
        work.agents = list(dict.fromkeys(labels.get(c.agent, c.agent) for c in work.chats))
        rows = [live[chat.id] for chat in work.chats if chat.id in live]
        work.calling = sum(row.needs_you for row in rows)
        work.live = max(rows, key=lambda r: (URGENCY.get(r.mark, 0), r.chat.unread), default=None)
        if work.live and not overview.access.staff:
            work.only_staff_answer = only_staff_answer(work.repository, work.live.chat.lease)
    return every


def _is_a_place(worktree: Worktree) -> bool:
    """A bare repository has its main branch in a linked worktree."""
    repository = worktree.repository
    if not worktree.is_linked:
        return True
    is_the_base = [worktree.branch] == [base["name"] for base in repository.bases[:1]]
    return repository.kind == "bare" and is_the_base


def _latest_checks(visible: QuerySet[Any]) -> QuerySet[Check]:
    runs = Check.objects.filter(worktree__in=visible, purpose=Purpose.CHECK)
    runs = runs.exclude(state=CheckState.CANCELLED).order_by()
    latest = runs.values("worktree").annotate(latest=Max("id")).values("latest")
    shown = ("worktree", "review", "number", "purpose", "argv", "state", "exit_code")
    return Check.objects.filter(id__in=latest).only(*shown, "files_identity").order_by()


def _add_reviews(every: list[Work], visible: QuerySet[Any]) -> None:
    by_chat = {chat.id: work for work in every for chat in work.chats}
    whole = Review.objects.filter(kind__in=(ReviewKind.FINAL, ReviewKind.CHANGE))
    whole = whole.filter(chat__worktree__in=visible).exclude(state=ReviewState.STALE)
    shown = ("chat", "state", "verdict", "skipped", "files_identity")
    for review in whole.only(*shown).order_by("created_at"):
        if work := by_chat.get(review.chat_id):
            work.review = review


def _add_overlaps(own: dict[UUID, Work], visible: QuerySet[Any]) -> None:
    rows = Overlap.objects.filter(outlook__in=visible).order_by("other__worktree__created_at")
    # Only one of a race's entrants is meant to land.
    races = Race.objects.filter(is_settled=False, entrants__chat__worktree=OuterRef("outlook"))
    rows = rows.exclude(Exists(races.filter(entrants__chat__worktree=OuterRef("other"))))
    still_open = {id_: work for id_, work in own.items() if _is_open(work)}
    for one, other, files in rows.values_list("outlook", "other", "files"):
        if one in still_open and other in still_open:
            own[one].overlaps.append((own[other], files))


def _is_open(work: Work) -> bool:
    return work.has_changes and not (work.is_archived or work.worktree.is_gone)


def _add_activity(active: list[Work]) -> None:
    by_chat = {work.chat_id: work for work in active}
    tasks = Task.objects.filter(chat__in=list(by_chat)).exclude(phase__in=FINISHED)
    for task in tasks.only("chat", "phase", "pause_reason", "nodes"):
        by_chat[task.chat_id].task = task
    asking = Request.objects.filter(chat__in=list(by_chat), awaited=True, state=Request.State.OPEN)
    for request in asking.select_related("item").order_by("-item__seq"):
        by_chat[request.chat_id].request = request
    calls = Item.objects.filter(chat__in=list(by_chat), state=Item.State.OPEN, kind=Item.Kind.TOOL)
    for chat_id, data in calls.order_by("seq").values_list("chat", "data"):
        by_chat[chat_id].running = data
