"""A lifecycle is a table of moves, written as an enum.

Each line reads `NAME = (from these states), to this one`. A move that is not listed raises.
"""

from enum import Enum


class IllegalMove(Exception):
    pass


class Move(Enum):
    def __init__(self, sources: tuple[str, ...], target: str) -> None:
        self.sources, self.target = sources, target

    def after(self, state: str) -> str:
        if state not in self.sources:
            raise IllegalMove(f"{self} is not a move from “{state}”.")
        return self.target
