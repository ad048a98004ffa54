"""What a run leaves for the judge, apart from its repositories."""

from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.landings.plan import Piece
from tests.chaos.landings.project import Project


@dataclass
class Branch:
    piece: Piece
    project: Project
    worktree: dict  # this and the next two as the API has them at the end
    entries: list[dict] = field(default_factory=list)
    messages: list[dict] = field(default_factory=list)
    chat: str = ""
    received: list[str] = field(default_factory=list)  # by its agent's own word
    retries: int = 0  # how often its user pressed Try again
    kills_met: int = 0  # of a worker, from its first message to its end


@dataclass
class Record:
    projects: list[Project] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    pushed: list[tuple[Project, str]] = field(default_factory=list)  # by the colleague
    kills: Counter[str] = field(default_factory=Counter)  # by what they fell in
    lingering: int = 0  # gits that were frozen as their worker died
    unequal_answers: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    repeats: int = 0
    output: str = ""
    seconds: float = 0

    @property
    def worker_kills(self) -> int:
        return self.kills.total() - self.kills["web"]
