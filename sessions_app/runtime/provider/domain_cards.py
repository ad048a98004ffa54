"""Holding a run's connections while its user is asked about their name."""

import threading
import time
from contextlib import suppress

from orca_web.platform.outages import DATABASE_OUTAGES
from sessions_app.actions.chats import domain_cards
from sessions_app.actions.chats.domain_cards import Standing
from sessions_app.processes import relay
from sessions_app.rules.domains import Domain, Verdict
from sessions_app.rules.lease import Claim, LeaseLost
from sessions_app.runtime.context import Context

MOST_NOTICES = 5
CALL_PATIENCE, LOOK_EVERY = 2, 0.1  # seconds


class DomainCards:
    """Its methods may be called from any thread."""

    def __init__(self, context: Context, claim: Claim) -> None:
        self._context, self._claim = context, claim
        self._news = threading.Event()  # each is set once, and then replaced
        # Those that wait must leave places for the agent's calls to its model.
        self._places = threading.Semaphore(relay.MOST // 2)
        self._told: set[Domain] = set()
        self._lock = threading.Lock()
        self._closed = False

    def ask(self, wanted: Domain) -> Verdict:
        """It blocks until the card is settled."""
        has_a_place = self._places.acquire(blocking=False)
        standing = Standing(Verdict.WAITING)
        try:
            if has_a_place:
                self._wait_for_call(wanted)
            while True:
                news = self._news
                standing = self._verdict_on(wanted, standing.key)
                if standing.verdict is not Verdict.WAITING or not has_a_place:
                    return standing.verdict
                news.wait(standing.seconds)
        finally:
            if has_a_place:
                self._places.release()

    def tell_of_private(self, wanted: Domain, named: Domain) -> None:
        if not (self._closed or named in self._told or len(self._told) >= MOST_NOTICES):
            self._told.add(named)
            self._wait_for_call()
            with suppress(LeaseLost, *DATABASE_OUTAGES):
                telling = domain_cards.tell_of_private
                self._context.db.from_thread(telling, self._claim, wanted, named)

    def look_again(self) -> None:
        with self._lock:
            news, self._news = self._news, threading.Event()
        news.set()

    def close(self) -> None:
        self._closed = True
        self.look_again()

    def _wait_for_call(self, card_for: Domain | None = None) -> None:
        """Codex reports a command only after it has run a moment. A background one has no call."""
        deadline, db = time.monotonic() + CALL_PATIENCE, self._context.db
        with suppress(*DATABASE_OUTAGES):
            while not self._closed and time.monotonic() < deadline:
                if not db.from_thread(domain_cards.call_may_follow, self._claim, card_for):
                    return
                time.sleep(LOOK_EVERY)

    def _verdict_on(self, wanted: Domain, key: str) -> Standing:
        if self._closed:
            return Standing(Verdict.UNASKED)
        db, patience = self._context.db, self._context.timings.domain_card
        try:
            return db.from_thread(domain_cards.verdict_on, self._claim, wanted, patience, key)
        except LeaseLost:
            return Standing(Verdict.UNASKED)
        except DATABASE_OUTAGES:
            return Standing(Verdict.WAITING, 2, key)  # or nobody would close an open card
