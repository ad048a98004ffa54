"""Who may run a chat's provider, and what we can say about them."""

from datetime import datetime, timedelta
from enum import StrEnum

# Three heartbeats of the worker, so that one or two may be late.
LEASE_TERM = timedelta(seconds=30)


class LeaseState(StrEnum):
    RELEASED = "released"
    RESERVED = "reserved"
    LIVE = "live"


class Phase(StrEnum):
    STARTING = "starting"
    READY = "ready"


class Verdict(StrEnum):
    LIVE = "live"
    EXITED = "exited"
    UNVERIFIABLE = "unverifiable"


class LeaseLost(Exception):
    """The fence has moved: whoever held the old one must end its provider and write no more."""


def owner_verdict(state: str, expires_at: datetime | None, now: datetime) -> Verdict:
    """A lease is released only on proof. Expiry is none: the machine may just be asleep."""
    if state == LeaseState.RELEASED:
        return Verdict.EXITED
    return Verdict.LIVE if expires_at and now < expires_at else Verdict.UNVERIFIABLE
