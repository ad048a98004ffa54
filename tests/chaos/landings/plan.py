"""Which branches and which kills a seed stands for. Pure."""

from dataclasses import dataclass, field
from itertools import count
from random import Random

LOGS = 4  # the files that branches conflict in
# It fails on a conflict marker, and on the use of a name that is not defined.
CHECK = """\
sleep "${PAUSE-0.2}"
! grep -rqE '^(<<<<<<<|>>>>>>>) ' logs || { echo A conflict marker is left.; exit 1; }
for name in $(cat uses/*); do
  test -e "names/$name" || { echo "$name is not defined."; exit 1; }
done
"""
# How many of each there are in a hundred.
GROUPS = {"sound": 68, "conflict": 16, "pair": 16}
AIMS = {
    **{"join": 10, "merge": 8, "checkout": 6, "check": 12, "hand-back": 8, "push": 14},
    **{"move": 14, "any moment": 8, "web": 20},
}


@dataclass(frozen=True)
class Size:
    seed: int = 1
    landings: int = 300
    kills: int = 100
    users: int = 8  # each lands one group of branches after another
    fleet: bool = False


@dataclass(frozen=True)
class Piece:
    """One branch. Each adds `work/NAME`, by which the judge finds it."""

    name: str
    squash: bool = False
    commit: bool = False  # its work is left for Orca to commit
    log: str = ""  # that it appends its name to
    renames: str = ""
    uses: str = ""
    stubborn: bool = False  # its agent changes nothing

    @property
    def has_agent(self) -> bool:
        return bool(self.log or self.renames or self.uses)

    @property
    def script(self) -> str:
        lines = [f"echo {self.name} > work/{self.name}"]
        lines += [f"echo {self.name} >> {self.log}"] * bool(self.log)
        lines += [f"mv names/{self.renames} names/{self.renames}-new"] * bool(self.renames)
        lines += [f"echo {self.uses} > uses/{self.name}"] * bool(self.uses)
        return "; ".join(lines)


@dataclass(frozen=True)
class Kill:
    aim: str
    # Seconds for which the git that it was aimed at is frozen. Orca must end it, or wait for it.
    git_lingers: float = 0
    delay: float = field(default=0, repr=False)


def groups(seed: int, landings: int) -> list[list[Piece]]:
    """The branches of one group start from the same commit, and each passes the check alone."""
    dice, numbers, found = Random(f"{seed} branches"), count(1), []

    def piece(**traits: object) -> Piece:
        how = {"squash": dice.random() < 0.4, "commit": dice.random() < 0.35}
        return Piece(f"piece-{next(numbers):03}", **how, **traits)

    while (left := landings - sum(map(len, found))) > 0:
        [kind] = dice.choices(list(GROUPS), list(GROUPS.values()))
        stubborn = dice.random() < 0.2
        if kind == "sound" or left < 3:
            found.append([piece()])
        elif kind == "pair":
            name = f"name-{len(found)}"
            pair = [piece(renames=name, stubborn=stubborn), piece(uses=name, stubborn=stubborn)]
            found.append(dice.sample(pair, 2))
        else:
            log, size = f"logs/{dice.randrange(LOGS)}", dice.choice([2, 2, 3])
            found.append([piece(log=log, stubborn=stubborn and n == 1) for n in range(size)])
    return found


def first_files(pieces: list[Piece]) -> dict[str, str]:
    files = {"check.sh": CHECK, "work/first": "", "names/first": "", "uses/first": "first\n"}
    files |= {f"logs/{number}": "Changes\n" for number in range(LOGS)}
    return files | {f"names/{each.renames}": f"{each.renames}\n" for each in pieces if each.renames}


def kills(seed: int, number: int) -> list[Kill]:
    dice = Random(f"{seed} kills")
    return [
        Kill(aim, dice.choice([0, 0, dice.uniform(3, 9)]), dice.uniform(0, 1))
        for aim in dice.choices(list(AIMS), list(AIMS.values()), k=number)
    ]
