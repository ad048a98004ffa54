"""Which faults a seed stands for. Pure."""

from dataclasses import dataclass
from random import Random

from tests.chaos.measures import RECOVERY_TARGET

# How many of each there are in a hundred.
MIX = {
    ("provider", "kill"): 24,
    ("provider", "freeze"): 7,
    ("provider", "freeze, kill"): 9,
    ("provider", "freeze, Stop"): 2,
    ("worker", "kill"): 7,
    ("worker", "freeze"): 4,
    ("worker", "freeze, kill"): 3,
    ("worker", "freeze until replaced"): 1,
    ("web", "kill"): 4,
    ("web", "freeze"): 3,
    ("web", "freeze, kill"): 2,
    ("redis", "kill"): 6,
    ("redis", "freeze"): 4,
    ("redis", "freeze, kill"): 3,
    ("socket", "drop"): 12,
    ("chat", "Stop"): 6,
    ("serve", "kill"): 2,
    ("serve", "restart"): 1,
}
# A fleet has no `serve`, to be struck or to replace a frozen worker.
FLEET_MIX = {
    **{kind: n for kind, n in MIX.items() if kind[0] != "serve" and "replaced" not in kind[1]},
    ("network", "cut"): 2,
    ("network", "cut one way"): 2,
    ("network", "cut for long"): 1,
    ("network", "cut one way for long"): 1,
    ("postgres", "restart"): 2,
    ("postgres", "crash"): 2,
    ("drain", "a worker"): 3,
}
LONG_CUT = 35  # seconds; the host ends its agents, and its leases expire
# So that even a short round strikes every part.
OPENING = [
    ("provider", "kill"),
    ("socket", "drop"),
    ("redis", "kill"),
    ("provider", "freeze, kill"),
    ("web", "kill"),
    ("chat", "Stop"),
    ("worker", "freeze, kill"),
]
# These take up to a minute, which a short round does not have.
SLOW = {("worker", "freeze until replaced"), ("provider", "freeze, Stop")}
SHORT_ROUND = 30


@dataclass(frozen=True)
class Fault:
    target: str
    how: str
    frozen_for: float
    rest: float  # before the next fault
    calm: bool  # nothing else overlaps it, so that the recovery can be timed


def plan(seed: int, count: int, *, fleet: bool = False) -> list[Fault]:
    dice, short = Random(seed), count < SHORT_ROUND
    mix = FLEET_MIX if fleet else MIX
    deck = [kind for kind, n in mix.items() for _ in range(n) if not (short and kind in SLOW)]
    kinds = list(OPENING)
    while len(kinds) < count:
        kinds += dice.sample(deck, len(deck))
    faults = []
    for target, how in kinds[:count]:
        calm = (target, how) == ("worker", "kill") and not (short or fleet) and dice.random() < 0.7
        frozen_for = dice.choice([0.2, 0.5, 1, 2, 3, 3 if short else 7])
        frozen_for = LONG_CUT if how.endswith("for long") else frozen_for
        rest = RECOVERY_TARGET if calm else dice.uniform(0, 2)
        faults.append(Fault(target, how, frozen_for, rest, calm))
    return faults
