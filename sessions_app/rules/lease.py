"""Who may run a chat's provider, and what we can say about them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from sessions_app.rules.lifecycle import Move

# Three heartbeats of the worker, so that one or two may be late.
LEASE_TERM = timedelta(seconds=30)


class LeaseState(StrEnum):
    RELEASED = "released"
    RESERVED = "reserved"
    LIVE = "live"


class LeaseMove(Move):
    RESERVE = (LeaseState.RELEASED,), LeaseState.RESERVED
    GO_LIVE = (LeaseState.RESERVED, LeaseState.LIVE), LeaseState.LIVE  # it may be repeated
    RELEASE = (LeaseState.RESERVED, LeaseState.LIVE), LeaseState.RELEASED


class ProviderPhase(StrEnum):
    STARTING = "starting"
    READY = "ready"


class OwnerVerdict(StrEnum):
    LIVE = "live"
    EXITED = "exited"
    UNVERIFIABLE = "unverifiable"


@dataclass(frozen=True)
class Claim:
    """A worker's hold on a chat's lease."""

    chat_id: UUID
    fence: int


class LeaseLost(Exception):
    """The fence has moved: whoever held the old one must end its provider and write no more."""


def owner_verdict(state: str, expires_at: datetime | None, now: datetime) -> OwnerVerdict:
    """A lease is released only on proof. Expiry is none: the machine may just be asleep."""
    if state == LeaseState.RELEASED:
        return OwnerVerdict.EXITED
    return OwnerVerdict.LIVE if expires_at and now < expires_at else OwnerVerdict.UNVERIFIABLE
