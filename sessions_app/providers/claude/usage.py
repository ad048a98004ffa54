"""What a turn has used before its end, and when a limit that it meets will reset."""

import re
from functools import partial

from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Usage, UsedSoFar

INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# `get_usage` has this as a number, but also calls the API and reads every transcript.
TOTAL_COST = re.compile(r"[^\n$]*\$(\d+(?:\.\d+)?)")


class Meter:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._turn = self._read = self._written = 0
        self._asking = False

    def streamed(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                self._read += _read(counts)
            case {"type": "message_delta", "usage": {"output_tokens": int(written)}}:
                self._written += written

    def ask(self) -> list[Output]:
        """Between two calls of the model."""
        if self._asking:
            return []
        self._asking = True
        return [self._control.ask("get_session_cost", partial(self._answered, self._turn))]

    def turn_ended(self) -> None:
        self._turn, self._read, self._written = self._turn + 1, 0, 0

    def _answered(self, turn: int, reply: Reply) -> list[Output]:
        self._asking, cost = False, TOTAL_COST.match(str(reply.body.get("text", "")))
        usage = Usage(self._read, self._written, float(cost[1]) if cost else None)
        return [UsedSoFar(usage)] if turn == self._turn else []


def usage_of(result: Json) -> Usage | None:
    counts = result.get("usage")
    if not isinstance(counts, dict):
        return None
    return Usage(_read(counts), counts.get("output_tokens") or 0, result.get("total_cost_usd"))


def reset_of(limit: Json) -> int | None:
    """Extra usage may come back sooner than the allowance that it stands in for."""
    if limit["status"] != "rejected":
        return None
    spent_too = limit.get("overageStatus") == "rejected"
    times = [limit.get("resetsAt"), limit.get("overageResetsAt") if spent_too else None]
    return min((int(each) for each in times if each), default=None)


def _read(counts: Json) -> int:
    return sum(counts.get(name) or 0 for name in INPUT_COUNTS)
