"""A round's timings, and what became of its unconfirmed messages. Pure.

A timing is left out only if another fault fell within the time that its target allows. A later
fault excuses nothing, or the slow cases would be the very ones left out.
"""

import math
from collections import Counter
from collections.abc import Iterable

from tests.chaos.record import Blow, Record

DEATH_TARGET = 1.0
RECOVERY_TARGET = 10.0


def timings(record: Record) -> dict[str, tuple[list[float], float]]:
    """Each timing's cases, and its target."""
    return {
        "a death shows in the API": (deaths_in_api(record), DEATH_TARGET),
        "a death shows on a page": (deaths_on_page(record), DEATH_TARGET),
        "every chat works again": (recoveries(record), RECOVERY_TARGET),
    }


def missed_targets(record: Record) -> list[str]:
    measured = timings(record).items()
    return [what for what, (seconds, target) in measured if max(seconds, default=0) > target]


def deaths_in_api(record: Record) -> list[float]:
    return [blow.over_at - blow.killed_at for blow in _deaths(record)]


def deaths_on_page(record: Record) -> list[float]:
    """Of those in a watched chat that cut a turn; an idle provider's death is not shown."""
    seconds = []
    for blow in _deaths(record, also_without="socket"):
        if page := record.pages.get(blow.chat):
            seconds += [
                page.first_seen.get(block, math.inf) - blow.killed_at
                for block, stored_at in record.chats[blow.chat].deaths.items()
                if blow.killed_at <= stored_at <= blow.over_at
            ]
    return seconds


def _deaths(record: Record, also_without: str = "") -> list[Blow]:
    def matters(other: Blow, death: Blow) -> bool:
        in_its_chat = other.target == also_without and other.chat == death.chat
        return in_its_chat or other.target in ("worker", "web", "serve", "network", "postgres")

    return [
        death
        for death in record.blows
        if death.target == "provider"
        and death.killed_at is not None
        and not _any_during((b for b in record.blows if matters(b, death)), death, DEATH_TARGET)
    ]


def recoveries(record: Record) -> list[float]:
    """From a worker's kill until an agent in every chat has received a message again."""
    seconds = []
    for kill in record.blows:
        if kill.target != "worker" or kill.killed_at is None:
            continue
        others = (b for b in record.blows if b is not kill and b.target not in ("redis", "socket"))
        if not _any_during(others, kill, RECOVERY_TARGET):
            written = {m.text for m in record.stored if (m.written_at or 0) > kill.killed_at}
            first = {r.chat: r.at for r in reversed(record.receipts) if r.text in written}
            seconds.append(max(first.get(chat, math.inf) for chat in record.chats) - kill.killed_at)
    return seconds


def _any_during(others: Iterable[Blow], kill: Blow, seconds: float) -> bool:
    return any(b.at < kill.killed_at + seconds and b.over_at > kill.killed_at for b in others)


def rejected(record: Record) -> Counter[str]:
    causes = (f"{m.cause_code}: {m.cause}" for m in record.stored if m.state == "rejected")
    return Counter(" ".join(cause.split()) for cause in causes)


def unconfirmed(record: Record) -> Counter[str]:
    received = {receipt.text for receipt in record.receipts}
    return Counter(
        f"{m.cause_code or 'stopped'}, {'received' if m.text in received else 'not received'}"
        for m in record.stored
        if m.state == "unconfirmed"
    )
