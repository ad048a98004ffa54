"""Where turns begin and end.

The protocol has no receipt and no turn id. The first output after a prompt shows that the agent
has it, and the prompt's reply ends the turn.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from orca_web.platform.english import _
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    Acknowledged,
    Failure,
    Notice,
    NotTaken,
    TurnEnded,
    TurnStarted,
    Usage,
    UsedSoFar,
)
from sessions_app.providers.rpc import Peer, Reply

AUTHENTICATION_REQUIRED = -32000
TURNED_AWAY = (AUTHENTICATION_REQUIRED, -32002, -32602)  # or an unknown session, or bad parameters
# Agents report the model's refusal as an internal error, so only its words tell.
SIGNED_OUT = re.compile(r"\b401\b|unauthori[sz]ed|authenticat|api[ _-]?key", re.I)
RATE_LIMITED = re.compile(r"\b429\b|rate.?limit|quota", re.I)
CUT_SHORT = {
    "max_tokens": _("The answer was cut short at the model's limit of tokens."),
    "max_turn_requests": _("The agent stopped at its limit of steps for one turn."),
    "refusal": _("The model declined to go on."),
}


@dataclass(frozen=True)
class _Message:
    id: str  # empty for words of our own
    blocks: list[Json]


class Turns:
    def __init__(
        self,
        peer: Peer,
        close_content: Callable[[], list[Output]],
        reworded: Callable[[list[Json]], list[Json]],  # only for a prompt that the agent drops
    ) -> None:
        self._peer = peer
        self._close_content = close_content
        self._reworded = reworded
        self.session = ""
        self.running = False
        self.stopping = False
        self._count = 0
        self._unacknowledged = ""
        self._steering: _Message | None = None  # a second prompt would fail the first
        self._denied = False
        self._notes: list[str] = []
        self._tokens = (0, 0)
        self._cost: float | None = None  # of the conversation
        self._cost_of_calls: float | None = None  # of the turn

    def send(self, message_id: str, blocks: list[Json]) -> list[Output]:
        if self.running:
            self._steering = _Message(message_id, blocks)
            return []
        return self._prompt(_Message(message_id, blocks))

    def deny(self, note: str) -> None:
        """A denial has no room for the user's reason, so that follows as a prompt of its own."""
        self._denied = self.running
        if self.running and note:
            self._notes.append(note)

    def drain(self) -> tuple[list[str], list[Output]]:
        """For an agent that asks between its steps whether the user has said more."""
        message = self._steering
        # After a denial, Qwen Code asks and then ends the turn without reading the answer.
        if message is None or self.stopping or self._denied:
            return [], []
        if any(block["type"] != "text" for block in message.blocks):
            return [], []
        self._steering = None
        return [block["text"] for block in message.blocks], [Acknowledged(message.id)]

    def stop(self) -> list[Output]:
        self.stopping = self.running
        return self._cancel_if_stopping()

    def heard(self) -> list[Output]:
        if not self._unacknowledged:
            return []
        message_id, self._unacknowledged = self._unacknowledged, ""
        # A cancel that came before the agent had begun may have found nothing to end.
        return [Acknowledged(message_id), TurnStarted(), *self._cancel_if_stopping()]

    def count(self, usage: Json) -> None:
        """Agents differ on whether `inputTokens` has the cached ones, but not on the total."""
        total, written = int(usage["totalTokens"]), int(usage["outputTokens"])
        self._tokens = (self._tokens[0] + total - written, self._tokens[1] + written)

    def model_called(self, call: Json) -> list[Output]:
        if not self.running:
            return []
        self.count(call)
        self._cost_of_calls = (self._cost_of_calls or 0) + float(call["cost"])
        return self.heard() + self.used_so_far()

    def used_so_far(self) -> list[Output]:
        """Before the turn has begun, it would be taken for the last one's."""
        return [UsedSoFar(self._usage)] if self.running and not self._unacknowledged else []

    @property
    def _usage(self) -> Usage:
        return Usage(*self._tokens, self._cost, self._cost_of_calls)

    def note_cost(self, cost: object) -> None:
        match cost:
            case {"amount": int(amount) | float(amount), "currency": "USD"}:
                self._cost = amount

    def _cancel_if_stopping(self) -> list[Output]:
        if not (self.stopping and self.running):
            return []
        return [self._peer.tell("session/cancel", {"sessionId": self.session})]

    def _prompt(self, message: _Message) -> list[Output]:
        self.running, self._unacknowledged = True, message.id
        params = {"sessionId": self.session, "prompt": message.blocks}
        return [self._peer.ask("session/prompt", params, partial(self._replied, message))]

    def _replied(self, message: _Message, reply: Reply) -> list[Output]:
        reason = str(reply.result.get("stopReason"))
        silent = self._unacknowledged and reason == "end_turn" and not self.stopping
        if silent and (blocks := self._reworded(message.blocks)):
            return self._prompt(replace(message, blocks=blocks))
        if self._tokens == (0, 0) and reply.result.get("usage"):
            self.count(reply.result["usage"])
        self.running = False
        if reply.code in TURNED_AWAY:
            self._unacknowledged = ""  # no turn began, so a retry must repeat the text
        outputs = self.heard() + self._close_content()
        notes, self._notes, self._denied = self._notes, [], False
        if self.stopping:  # not by the reason: during a retry's wait, OpenCode says `end_turn`
            return outputs + self._end(TurnEnded("stopped"))
        if reply.error:
            return outputs + self._end(TurnEnded("failed", failure_of(reply)))
        if notes:
            blocks = [{"type": "text", "text": note} for note in notes]
            return outputs + self._prompt(_Message("", blocks))
        if reason in CUT_SHORT:
            outputs.append(Notice(f"cut-short-{self._count}", CUT_SHORT[reason], warning=True))
        if reason == "cancelled":
            return outputs + self._end(TurnEnded("stopped"))
        return outputs + self._end(TurnEnded("completed", cut_short=reason == "max_tokens"))

    def _end(self, ending: TurnEnded) -> list[Output]:
        ended = replace(ending, usage=self._usage if any(self._tokens) else None)
        self._cost_of_calls = None
        late, self._steering, self._tokens, self.stopping = self._steering, None, (0, 0), False
        self._count += 1
        if late is None:
            return [ended]
        if ending.outcome == "completed":
            return [ended, *self._prompt(late)]
        return [NotTaken(late.id), ended]


def failure_of(reply: Reply) -> Failure:
    if RATE_LIMITED.search(reply.error):
        return Failure("rate_limited", reply.error)
    if reply.code == AUTHENTICATION_REQUIRED or SIGNED_OUT.search(reply.error):
        return Failure("signed_out", reply.error)
    return Failure("provider_error", reply.error)
