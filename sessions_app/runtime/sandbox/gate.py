"""Deciding on each connection that comes to a proxy, and saying why one is refused."""

import itertools
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID

from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app.actions.worktrees.domains import note_refused
from sessions_app.models import Repository, Worktree
from sessions_app.processes.relay import cut
from sessions_app.rules.domains import (
    LOCALHOST,
    REGISTRIES,
    Domain,
    Verdict,
    covered,
    may_connect,
    of_urls,
    read_list,
)

Query = Callable[..., Any]  # runs a function on the database's thread

MOST_NOTED = 100  # refusals, for each network
# For the agent to read, so they are not translated.
WHY = {
    Verdict.DENIED: "The user denied it for this turn. Go on without it, and seek no other way.",
    Verdict.UNANSWERED: "The user has not answered. Go on without it, or say that you need it.",
    Verdict.WAITING: "The user is being asked. Try again in a minute.",
    Verdict.UNASKED: "The user can add it to the allowed domains in the repository's settings.",
}

_readings, _taking = itertools.count(), threading.Lock()


class Refused(Exception):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status


class User(Protocol):
    def ask(self, wanted: Domain) -> Verdict: ...
    def tell_of_private(self, wanted: Domain, named: Domain) -> None: ...
    def look_again(self) -> None: ...


@dataclass(frozen=True)
class Wants:
    """An agent's `SandboxNeeds`."""

    own: Sequence[Domain] = ()
    public: Sequence[Domain] = ()
    unwanted: Sequence[Domain] = ()

    @classmethod
    def of(cls, urls: Iterable[str], domains: Iterable[str], unwanted: Iterable[str]) -> "Wants":
        return cls(of_urls(urls), read_list(domains), read_list(unwanted))


@dataclass
class Lists:
    """What holds for all of one worktree's sandboxes."""

    worktree_id: UUID
    query: Query
    repository_id: UUID | None = None  # for a checkout that has no row, as in a landing
    named: Sequence[Domain] = ()  # by the repository
    indexes: Sequence[Domain] = ()  # by the user's own settings
    _stored: Sequence[str] = ()
    _reading: int = -1
    _refused: deque[tuple[Domain, float]] = field(default_factory=lambda: deque(maxlen=MOST_NOTED))
    _offered: set[Domain] = field(default_factory=set)

    def read_again(self) -> None:
        with suppress(*DATABASE_OUTAGES):
            self.query(read_lists, [self])

    def take(self, stored: list[str], reading: int) -> None:
        """Of two readings, the one that began later counts."""
        with _taking:
            if reading > self._reading and stored != self._stored:
                self._stored, self.named = stored, read_list(stored)
            self._reading = max(reading, self._reading)

    def note_refusal(self, entry: Domain) -> None:
        self._refused.append((entry, time.monotonic()))
        # A private one is not offered: the user must type it themselves.
        if not (entry.is_private or entry in self._offered or len(self._offered) >= MOST_NOTED):
            self._offered.add(entry)
            with suppress(*DATABASE_OUTAGES):
                self.query(note_refused, self.worktree_id, str(entry))

    def refused_since(self, moment: float) -> list[Domain]:
        """By `time.monotonic`."""
        return list(dict.fromkeys(entry for entry, when in self._refused.copy() if when >= moment))


def read_lists(many: Sequence[Lists]) -> None:
    reading = next(_readings)
    rows = Worktree.objects.filter(id__in=[each.worktree_id for each in many])
    stored = dict(rows.values_list("id", "repository__allowed_domains"))
    for each in many:
        if each.repository_id and each.worktree_id not in stored:
            repository = Repository.objects.filter(id=each.repository_id).first()
            stored[each.worktree_id] = repository.allowed_domains if repository else []
        each.take(stored.get(each.worktree_id, []), reading)


def resolve(wanted: Domain) -> list[str]:
    found = socket.getaddrinfo(wanted.host, wanted.port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


@dataclass
class _Passage:
    wanted: Domain
    allowed_in: int | None  # the turn, if it was allowed once
    addresses: Sequence[str] = ()
    sockets: list[socket.socket] = field(default_factory=list)


class Gate:
    """Its methods may be called from any thread."""

    def __init__(self, lists: Lists, wants: Wants, user: User | None) -> None:
        self._lists, self._wants, self._user = lists, wants, user
        self._passages: dict[socket.socket, _Passage] = {}
        self._followed, self._turn = lists.named, 0

    @contextmanager
    def admitting(self, client: socket.socket, wanted: Domain) -> Iterator[_Passage]:
        """Its sockets are cut once it is no longer allowed. It has no addresses if none resolve."""
        turn = self._turn
        passage = _Passage(wanted, turn if self._allow(wanted) else None, sockets=[client])
        self._passages[client] = passage
        try:
            passage.addresses = self._addresses(wanted)
            yield passage
        finally:
            del self._passages[client]

    def follow_lists(self) -> None:
        for each in self._passages.copy().values():
            has_name = each.allowed_in == self._turn or self._is_listed(each.wanted)
            if not (has_name and all(self._may_use(one, each.wanted) for one in each.addresses)):
                cut(*each.sockets)
        if self._user and self._followed != (named := self._lists.named):
            self._followed = named
            self._user.look_again()

    def end_turn(self) -> None:
        self._turn += 1
        self.follow_lists()

    def _is_own(self, wanted: Domain) -> bool:
        return covered(wanted, [*self._wants.own, *self._lists.indexes])

    def _is_built_in(self, wanted: Domain) -> bool:
        return self._is_own(wanted) or covered(wanted, [*self._wants.public, *REGISTRIES])

    def _is_listed(self, wanted: Domain) -> bool:
        return self._is_built_in(wanted) or covered(wanted, self._lists.named)

    def _may_use(self, address: str, wanted: Domain) -> bool:
        return self._is_own(wanted) or may_connect(address, wanted.port, self._lists.named)

    def _allow(self, wanted: Domain) -> bool:
        """Returns whether that is only for this turn."""
        if not self._is_built_in(wanted):
            self._lists.read_again()
        if self._is_listed(wanted):
            return False
        if wanted.is_private:
            raise self._as_private(wanted, wanted)
        verdict = Verdict.UNASKED
        if not covered(wanted, self._wants.unwanted):
            verdict = self._user.ask(wanted) if self._user else verdict
            if verdict in (Verdict.UNASKED, Verdict.UNANSWERED):
                self._lists.note_refusal(wanted.entry)
        if verdict in WHY:
            raise Refused(403, f"Orca's sandbox does not allow {wanted.entry}. {WHY[verdict]}")
        if verdict is Verdict.LISTED:
            self._lists.read_again()
        return verdict is Verdict.ONCE

    def _addresses(self, wanted: Domain) -> list[str]:
        try:
            found = [wanted.host] if wanted.address else resolve(wanted)
        except socket.gaierror:
            return []
        usable = [each for each in found if self._may_use(each, wanted)]
        if not usable:
            raise self._as_private(wanted, Domain(found[0], wanted.port))
        return usable

    def _as_private(self, wanted: Domain, address: Domain) -> Refused:
        named = (Domain("localhost", wanted.port) if address.host in LOCALHOST else address).entry
        self._lists.note_refusal(named)
        if self._user:
            self._user.tell_of_private(wanted, named)
        return Refused(
            403,
            f"Orca's sandbox does not allow {wanted}, which is a private address. "
            f"The user can add {named} to the allowed domains in the repository's settings.",
        )
