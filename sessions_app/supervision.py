"""The points at which another app may supervise chats. This one never imports it.

That app installs a `Supervisor`. It may also add items of its own kinds, each drawn by the
template of that name, and reviewers' chats, which only it may prompt.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from django.db.models import QuerySet

from sessions_app.git.changes import Position
from sessions_app.models import Chat, Message, Repository, Worktree
from sessions_app.providers.events import Image
from sessions_app.rules.budgets import Budget
from sessions_app.rules.lease import Claim


@dataclass(frozen=True)
class ToolReply:
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()
    ends_turn: bool = False  # the model has nothing left to do, so need not be called again


@dataclass(frozen=True)
class Source:
    """Something outside Orca that work begins from."""

    text: str  # the first message
    title: str
    branch: str
    branch_exists: bool
    attach: Callable[[Worktree], None]  # inside the transaction that makes the worktree


@dataclass(frozen=True)
class Mark:
    """How a worktree stands, for its row in the sidebar. The dot and the tone are classes."""

    dot: str
    label: str
    tone: str


@dataclass(frozen=True)
class Call:
    """Something that needs the user: a chat, or a piece of work whose chats do not."""

    id: UUID
    title: str
    href: str
    dot: str
    label: str


class Board(Protocol):
    @property
    def marks(self) -> Mapping[UUID, Mark]:
        """By worktree."""

    @property
    def needs_you(self) -> Sequence[Call]: ...

    def draw(self) -> str: ...


class Supervisor(Protocol):
    def board(self, overview: Any) -> Board:
        """In the web process. It is given the sidebar's `Overview`, so that both read it once."""

    def commands(self) -> Mapping[str, str]:
        """What each slash command does, by its name."""

    def take(self, chat: Chat, message: Message) -> bool:
        """Inside the change that stores a user's message: act on it, if it is not for the agent."""

    def stopped(self, chat: Chat) -> None:
        """Inside the change in which the user stops or archives the chat."""

    def turn_completed(self, chat: Chat) -> bool:
        """Inside the change that ends `chat.turn`, if it was neither stopped nor failed.

        Returns whether more follows, whose end it will tell the user of.
        """

    def approve_plans(self, chat: Chat) -> None:
        """Inside a change: the plan of the chat's next task needs no user's approval."""

    def budget_of(self, chat: Chat) -> tuple[Budget, datetime] | None:
        """That of what it has under way in the chat, and when that began."""

    def go_on(self, chat: Chat) -> bool:
        """Inside the change that ends a stoppage. Returns whether it will prompt the agent."""

    def handing_over(self, chat: Chat, successor: Chat, note: str) -> AbstractContextManager[str]:
        """Inside a change of both: moves its task. The caller sends the successor what it gives."""

    def why_branch_is_held(self, worktree: Worktree, branch: str) -> str:
        """Why the worktree's branch must keep its name for now, if it must."""

    def rewound(self, chat: Chat) -> None:
        """Inside the change that ends a rewind of its conversation or its files."""

    def instructions(self, chat: Chat) -> str:
        """The system prompt of a reviewer."""

    def tools(self, chat: Chat) -> list[dict[str, Any]]:
        """As MCP lists them."""

    def call(self, claim: Claim, name: str, arguments: object) -> ToolReply:
        """In a worker, on a thread that may block. Raises LeaseLost."""

    def chats_to_reconcile(self, host_id: UUID) -> list[UUID]:
        """The chats to `reconcile`, since they have changed or a time has come."""

    def reconcile(self, chat_id: UUID, worker_id: UUID) -> None:
        """In a worker, on a thread that may block. It may be repeated, even at the same time."""

    def look_at_files(self, worktree: Worktree) -> None:
        """In a worker, when files that were checked or reviewed may have changed."""

    def worktree_removed(self, worktree: Worktree) -> None:
        """Inside the transaction that records it."""

    def finishing(self, chats: QuerySet[Chat]) -> list[UUID]:
        """Those whose finished work it is still checking, reviewing or landing."""

    def work_in(self, repository: Repository) -> str:
        """What it has under way there apart from chats and host jobs, as a cause for a refusal."""

    def source_of(self, repository: Repository, text: str) -> Source | None:
        """What the first message of new work names, if anything. It may wait for a host."""

    def remote_changed(self, repository: Repository) -> None:
        """In a worker, after a fetch or a push."""

    def look_ahead(self, worktree: Worktree, position: Position, stamp: str) -> None:
        """In a worker, when the worktree or its base may have changed. `stamp` is its next."""

    def worker_gone(self, worker_id: UUID) -> None: ...


_installed: list[Supervisor] = []


def install(chosen: Supervisor) -> None:
    _installed[:] = [chosen]


def supervisor() -> Supervisor:
    return _installed[0]
