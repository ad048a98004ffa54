"""What a turn uses, and when a limit that it meets will reset.

A result's `usage` leaves out subagents and compaction. Its `modelUsage` has them, but like the cost
it is of the whole conversation. So the meter keeps a running count, and each result corrects that.
"""

import re
from collections import Counter
from functools import partial

from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import CostResumed, Usage, UsedSoFar

INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
MODELS_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
# `get_usage` has this as a number, but also calls the API and reads every transcript.
TOTAL_COST = re.compile(r"[^\n$]*\$(\d+\.(\d+))(?![^\n]*unknown model)\b")

Tokens = Counter[str]


class Meter:
    def __init__(self, control: Control, *, resumed: bool) -> None:
        self._control = control
        self._used, self._reported, self._before_turn = Tokens(), Tokens(), Tokens()
        # What `modelUsage` and our count were at the last result. Of a resumed one, it is unknown.
        self._agreed: tuple[Tokens, Tokens] | None = None if resumed else (Tokens(), Tokens())
        self._call: Json = {}
        self._subagents_calls: dict[str, str] = {}  # the latest of each
        self._turns, self._in_turn, self._asking = 0, False, False

    def open(self) -> list[Output]:
        return [] if self._agreed else [self._control.ask("get_session_cost", _cost_resumed)]

    def turn_began(self) -> None:
        if not self._in_turn:
            self._in_turn, self._before_turn = True, self._reported

    def streamed(self, event: Json) -> None:
        """Claude counts no call that was cut off."""
        match event:
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                self._call = counts
            case {"type": "message_delta", "usage": dict(counts)}:
                self._used += _tokens(self._call | {n: v for n, v in counts.items() if v})

    def subagent_said(self, parent: str, message: Json) -> None:
        """Each block of a reply repeats its counts."""
        if self._subagents_calls.get(parent) != (call := message.get("id", "")):
            self._subagents_calls[parent] = call
            self._used += _tokens(message.get("usage") or {})

    def cleared(self) -> None:
        self._agreed = Tokens(), self._used.copy()

    def ask(self) -> list[Output]:
        """Between two calls of the model."""
        if self._asking:
            return []
        self._asking = True
        return [self._control.ask("get_session_cost", partial(self._answered, self._turns))]

    def turn_ended(self, result: Json) -> Usage | None:
        self.turn_began()
        self._turns, self._in_turn = self._turns + 1, False
        if not isinstance(own := result.get("usage"), dict):
            return None
        self._used |= self._before_turn + _tokens(own)
        if models := list((result.get("modelUsage") or {}).values()):
            total = Tokens(
                read=sum(each.get(name) or 0 for each in models for name in MODELS_INPUT_COUNTS),
                written=sum(each.get("outputTokens") or 0 for each in models),
            )
            if self._agreed:
                theirs, ours = self._agreed
                self._used |= ours + (total - theirs)
            self._agreed = total, self._used.copy()
        # For a model whose price it does not know, Claude takes another's.
        is_guessed = any(each.get("costBasis") == "unknown" for each in models)
        return self._report(None if is_guessed else result.get("total_cost_usd"))

    def _answered(self, turns: int, reply: Reply) -> list[Output]:
        self._asking, cost = False, _cost_in(reply)
        if turns != self._turns:  # the result has come since, and is exact
            return []
        return [UsedSoFar(self._report(float(cost[1]) if cost else None))]

    def _report(self, cost: float | None) -> Usage:
        self._reported = self._used.copy()
        of_turn = self._used - self._before_turn
        return Usage(of_turn["read"], of_turn["written"], cost)


def reset_of(limit: Json) -> int | None:
    """Extra usage may come back sooner than the allowance that it stands in for."""
    if limit["status"] != "rejected":
        return None
    spent_too = limit.get("overageStatus") == "rejected"
    times = [limit.get("resetsAt"), limit.get("overageResetsAt") if spent_too else None]
    return min((int(each) for each in times if each), default=None)


def _cost_resumed(reply: Reply) -> list[Output]:
    cost = _cost_in(reply)
    return [CostResumed(float(cost[1]), 0.5 / 10 ** len(cost[2]))] if cost else []


def _cost_in(reply: Reply) -> re.Match[str] | None:
    return TOTAL_COST.match(str(reply.body.get("text", "")))


def _tokens(counts: Json) -> Tokens:
    read = sum(counts.get(name) or 0 for name in INPUT_COUNTS)
    return Tokens(read=read, written=counts.get("output_tokens") or 0)
