"""Where turns begin and end.

Codex has a message only once it reports it as an item: a kill or an interrupt before then drops
it. It also does not ask for approval of a plan, but ends its turn. So we keep ours open, ask,
and run the next of its turns as part of the same one. We do the same to change its sandbox, which
it keeps for the whole of a turn.
"""

from collections.abc import Callable
from dataclasses import replace

from orca_web.platform.english import _
from sessions_app.providers.codex.lent_sign_in import NOT_RENEWED
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    Acknowledged,
    ContextUsed,
    Failure,
    NotTaken,
    RequestOpened,
    RequestWithdrawn,
    TurnEnded,
    TurnStarted,
    Usage,
    UsedSoFar,
)
from sessions_app.providers.rpc import Peer, Reply, text

PLAN_KEY = "plan-"
GO_ON = (
    "I interrupted you only to change your permissions. Go on from where you were, under the new "
    "ones. A command that you had started may still be running."
)
LIMITS = ("usageLimitExceeded", "rateLimitExceeded", 429)


class Turns:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.thread = ""
        self.running = ""  # the id of Codex's turn
        self.stopping = False
        self._restarting = False
        self._compacting = False
        self._preparations = 0  # requests that must be answered before a turn is asked for
        self._held: list[Output] = []
        self.plan_request = ""  # the key of the open request
        self._announced = False  # a TurnStarted awaits its TurnEnded
        self._starts_asked = 0  # requests for a turn that are not answered yet
        self._promised = ""  # a turn that Codex has granted and not started
        self._last_ended = ""
        self._prompted = False  # the running turn has taken a message
        self._interrupted = False
        self._awaited = ""  # the message that Codex has yet to report
        self._awaited_in = ""  # the turn that it was given to
        self._plan = ""
        self._usage: Usage | None = None
        self._totals: dict[str, Json] = {}  # by thread
        self._resets_at: dict[tuple[str, str], int] = {}  # of the windows that are used up

    def open(self, thread: str) -> None:
        self.thread = thread

    def send(self, parts: list[Json], message_id: str) -> list[Output]:
        """Starts a turn, or joins the running one."""
        params = {"threadId": self.thread, "input": parts, "clientUserMessageId": message_id}
        return self._ask_for_turn("turn/start", params, message_id)

    def tell(self, words: str, then: Callable[[str], list[Output]] = lambda _: []) -> list[Output]:
        """Words that are no message. Once Codex has them, `then` gets its refusal, if any."""
        params = {"threadId": self.thread, "input": [{"type": "text", "text": words}]}
        return self._ask_for_turn("turn/start", params, "", then)

    def ask_before_next_turn(self, method: str, params: Json) -> Output:
        def answered(reply: Reply) -> list[Output]:
            self._preparations -= 1
            return self._release_held()

        self._preparations += 1
        return self._peer.ask(method, params, answered)

    def restart(self) -> list[Output]:
        self._restarting = self._busy and not self._compacting
        return self._interrupt_when_safe()

    @property
    def restarting(self) -> bool:
        return self._restarting and not self.stopping

    @property
    def under_way(self) -> bool:
        return self._busy or self._announced

    def compact(self, message_id: str) -> list[Output]:
        self._compacting = True
        return self._ask_for_turn("thread/compact/start", {"threadId": self.thread}, message_id)

    def stop(self) -> list[Output]:
        if self.plan_request:
            return [*self._withdraw_plan(), *self._end(TurnEnded("stopped"))]
        self.stopping = self._busy
        return self._interrupt_when_safe()

    def drop_plan(self) -> list[Output]:
        self.plan_request = ""
        return self._end(TurnEnded("completed"))

    def started(self, turn_id: str) -> list[Output]:
        self.running, self._prompted, self._interrupted = turn_id, False, False
        self._promised = ""
        events: list[Output] = [] if self._announced else [TurnStarted()]
        self._usage, self._announced = self._usage if self._announced else None, True
        return [*self._withdraw_plan(), *events, *self._interrupt_when_safe()]

    def took(self, message_id: str | None) -> list[Output]:
        self._prompted = True
        events = self._acknowledge() if message_id and message_id == self._awaited else []
        return events + self._interrupt_when_safe()

    def planned(self, plan: str) -> None:
        self._plan = plan

    def counted(self, usage: Json) -> list[Output]:
        events = self.count(self.thread, usage, at_work=bool(self.running))
        if (capacity := int(usage.get("modelContextWindow") or 0)) > 0:
            events.append(ContextUsed(int(usage["last"]["totalTokens"]), capacity))
        return events

    def count(self, thread: str, usage: Json, *, at_work: bool) -> list[Output]:
        """A subagent's calls belong to the latest turn, even if that has ended."""
        is_news = usage["total"] != self._totals.get(thread)  # Codex repeats itself
        self._totals[thread] = usage["total"]
        if not (at_work and is_news):
            return []
        last, so_far = usage["last"], self._usage or Usage(0, 0)
        self._usage = Usage(
            so_far.input_tokens + last["inputTokens"], so_far.output_tokens + last["outputTokens"]
        )
        return [UsedSoFar(self._usage)]

    def note_limits(self, limits: Json) -> None:
        """An update may leave out a window, and then says nothing of it."""
        for name in ("primary", "secondary", "individualLimit"):
            if window := limits.get(name):
                used_up = window.get("usedPercent", 0) >= 100 or window.get("remainingPercent") == 0
                resets_at = (used_up and window.get("resetsAt")) or 0
                self._resets_at[text(limits.get("limitId")), name] = int(resets_at)

    def completed(self, turn: Json) -> list[Output]:
        self.running, self._last_ended = "", turn["id"]
        plan, self._plan = self._plan, ""
        events = self._settle_if_left_out()
        restarting, self._restarting, self._compacting = self.restarting, False, False
        if restarting and turn["status"] == "interrupted":
            return events + self.tell(GO_ON)
        if self.stopping or turn["status"] == "interrupted":
            return events + self._end(TurnEnded("stopped"))
        if turn["status"] == "failed":
            failure = _failure(turn.get("error") or {})
            if failure.code == "rate_limited":
                failure = replace(failure, resets_at=max([0, *self._resets_at.values()]) or None)
            cut = "max_output_tokens" in failure.message
            return events + self._end(TurnEnded("failed", failure, cut_short=cut))
        if plan:
            self.plan_request = PLAN_KEY + turn["id"]
            return [
                *events,
                RequestOpened(self.plan_request, "plan", plan=plan, note_with_allow=True),
            ]
        return events + self._end(TurnEnded("completed"))

    @property
    def _busy(self) -> bool:
        return bool(self.running or self._promised or self._starts_asked or self._awaited)

    def _ask_for_turn(
        self,
        method: str,
        params: Json,
        message_id: str,
        then: Callable[[str], list[Output]] = lambda _: [],
    ) -> list[Output]:
        def answered(reply: Reply) -> list[Output]:
            return self._answered(message_id, reply) + then(reply.error)

        if message_id:
            self._awaited, self._awaited_in = message_id, ""
        self._starts_asked += 1
        self._held.append(self._peer.ask(method, params, answered))
        return self._withdraw_plan() + self._release_held()

    def _release_held(self) -> list[Output]:
        if self._preparations:
            return []
        held, self._held = self._held, []
        return held

    def _answered(self, message_id: str, reply: Reply) -> list[Output]:
        turn_id = text(reply.result.get("turn", {}).get("id"))
        self._starts_asked -= 1
        awaited = bool(message_id) and message_id == self._awaited
        if reply.error:
            self._compacting = False
            events: list[Output] = [NotTaken(message_id, reply.error)] if awaited else []
            self._awaited = "" if awaited else self._awaited
            self._restarting &= self._busy
            if self._busy or not self._announced:
                self.stopping &= self._busy
                return events
            return events + self._end(TurnEnded("failed", Failure("provider_error", reply.error)))
        if not self.running and turn_id != self._last_ended:
            self._promised = turn_id or "compaction"
        if not awaited:
            return []
        self._awaited_in = turn_id
        return self._settle_if_left_out() if turn_id else self._acknowledge()

    def _settle_if_left_out(self) -> list[Output]:
        if not self._awaited or self._awaited_in != self._last_ended:
            return []
        if not self._prompted:  # it began that turn, and a hook or a failure turned it back
            return self._acknowledge()
        message_id, self._awaited = self._awaited, ""
        self.stopping &= self._announced
        return [NotTaken(message_id)]

    def _acknowledge(self) -> list[Output]:
        message_id, self._awaited = self._awaited, ""
        return [Acknowledged(message_id)]

    def _interrupt_when_safe(self) -> list[Output]:
        """An interrupt fails before the turn starts, and leaves its prompt in doubt just after."""
        safe = self.running and (self._prompted or not self._awaited)
        if self._interrupted or not ((self.stopping or self._restarting) and safe):
            return []
        self._interrupted = True
        return [self._peer.ask("turn/interrupt", {"threadId": self.thread, "turnId": self.running})]

    def _withdraw_plan(self) -> list[Output]:
        key, self.plan_request = self.plan_request, ""
        return [RequestWithdrawn(key)] if key else []

    def _end(self, ending: TurnEnded) -> list[Output]:
        usage, self._announced = self._usage if self._announced else None, False
        self.stopping &= self._busy  # a message that just missed this turn is about to start one
        return [replace(ending, usage=usage)]


def error_words(error: Json) -> str:
    words = [error.get("message") or _("Codex gave no reason."), error.get("additionalDetails")]
    return " ".join(dict.fromkeys(map(str, filter(None, words))))


def _failure(error: Json) -> Failure:
    kind = error.get("codexErrorInfo")
    if isinstance(kind, dict):  # as {"httpConnectionFailed": {"httpStatusCode": 401}}
        kind = next((v.get("httpStatusCode") for v in kind.values() if isinstance(v, dict)), None)
    if NOT_RENEWED in error_words(error):
        return Failure("signed_out", _("Its sign-in has expired, and could not be renewed."))
    if kind in ("unauthorized", 401):
        return Failure("signed_out", error_words(error))
    return Failure("rate_limited" if kind in LIMITS else "provider_error", error_words(error))
