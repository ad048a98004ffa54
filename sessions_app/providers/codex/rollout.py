"""Which entries of Codex's rollouts make up a thread.

A fork does not copy its source, and going back does not shorten a rollout. Each begins a new file,
which names the part of an earlier one that it builds on. Older versions kept a thread in one file,
and only noted there how many turns were taken back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from sessions_app.providers import files
from sessions_app.providers.codex.home import about, base_of
from sessions_app.providers.contract import Environment, Json


@dataclass(frozen=True)
class _Part:
    rollout: Path
    end: int | None  # the ordinal of the first entry that is left out

    def entries(self, naming: str) -> Iterator[Json]:
        return takewhile(self._holds, files.entries(self.rollout, naming))

    def _holds(self, entry: Json) -> bool:
        ordinal = entry.get("ordinal")
        return self.end is None or not isinstance(ordinal, int) or ordinal < self.end


class Thread:
    def __init__(self, rollout: Path, environment: Environment) -> None:
        self.about = about(rollout)
        self.lacks_beginning = False
        self._parts = [_Part(rollout, None)]
        while isinstance(base := about(self._parts[0].rollout).get("history_base"), dict):
            earlier, end = base_of(base, environment), base.get("end_ordinal_exclusive")
            if not (earlier and isinstance(end, int)) or _Part(earlier, end) in self._parts:
                self.lacks_beginning = True
                break
            self._parts.insert(0, _Part(earlier, end))

    @property
    def ids(self) -> list[object]:
        """Its own, and those of the threads that it was forked from."""
        return [about(part.rollout).get("id") for part in self._parts]

    def written(self, naming: str = "") -> Iterator[Json]:
        return (entry for part in self._parts for entry in part.entries(naming))

    def in_use(self) -> Iterator[Json]:
        undone = self._rolled_back() if any(self.written("thread_rolled_back")) else set()
        return (entry for place, entry in enumerate(self.written()) if place not in undone)

    def _rolled_back(self) -> set[int]:
        undone: set[int] = set()
        prompts: list[int] = []
        turn_start = None
        for place, entry in enumerate(self.written()):
            match entry.get("payload"):
                case {"type": "task_started"}:
                    turn_start = place
                case {"type": "user_message"} | {"item": {"type": "UserMessage"}}:
                    prompts.append(place if turn_start is None else turn_start)
                    turn_start = None
                case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                    undone.update(range(min(prompts[-turns:], default=place), place))
                    del prompts[-turns:]
        return undone
