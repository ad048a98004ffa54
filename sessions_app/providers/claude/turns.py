"""Where turns begin and end.

Claude closes each turn that it runs with a `result`, but a message is not a turn: it may join the
running one, share the next with others, or be dropped with no `result` at all. Whichever happens,
one `TurnEnded` follows it, and the chat never looks idle while an acknowledged message is waiting.

A steering message counts as taken only once it starts: until then a Stop or a crash drops it.
"""

from typing import Literal

from orca_web.platform.english import _
from sessions_app.providers.claude.usage import reset_of
from sessions_app.providers.contract import Json, Output, Write
from sessions_app.providers.events import (
    Acknowledged,
    Failure,
    NotTaken,
    TurnEnded,
    TurnStarted,
    Usage,
)

FAILURE_CODES: dict[str, Literal["signed_out", "rate_limited"]] = {
    "authentication_failed": "signed_out",
    "rate_limit": "rate_limited",
}


class Turns:
    def __init__(self, *, literal: bool) -> None:
        # Otherwise a prompt that quotes "@/some/path" would bring that file with it.
        self._flags = {"client_composed": True} if literal else {}
        self._sent: set[str] = set()
        self._unacknowledged: set[str] = set()
        self._queued: set[str] = set()
        self._steering: set[str] = set()
        self._announced = False  # a TurnStarted awaits its TurnEnded
        self._running = False  # Claude owes a result
        self._stopping = False
        self._api_error = ""
        self._resets_at: int | None = None

    def send(self, message_id: str, content: str | list[Json]) -> list[Output]:
        if message_id in self._sent:  # Claude would ignore the repeat without a word
            return [Acknowledged(message_id), *([] if self.busy else [TurnEnded("completed")])]
        self._sent.add(message_id)
        if self.busy:
            self._steering.add(message_id)
        self._unacknowledged.add(message_id)
        message = {"role": "user", "content": content}
        return [Write({"type": "user", "uuid": message_id, "message": message, **self._flags})]

    def stop(self) -> None:
        self._stopping = self.busy

    def begin(self) -> list[Output]:
        self._running = True
        return self._announce()

    def message_moved(self, message_id: str, state: str) -> list[Output]:
        events: list[Output] = []
        if message_id in self._unacknowledged:
            self._unacknowledged.remove(message_id)
            self._queued.add(message_id)
            if message_id not in self._steering:
                events.append(Acknowledged(message_id))
        if state == "queued" or message_id not in self._queued:
            return events
        self._queued.remove(message_id)
        if message_id in self._steering:
            self._steering.remove(message_id)
            taken = state in ("started", "completed")
            events.append(Acknowledged(message_id) if taken else NotTaken(message_id))
        if state == "started":
            return events + self.begin()
        if self._running or self._queued:
            return events
        stopped = self._stopping or state != "completed"
        return events + self._end(TurnEnded("stopped" if stopped else "completed"))

    def note_api_error(self, error: str) -> None:
        """Only the assistant frame says which kind of error the coming result is about."""
        self._api_error = error

    def note_limit(self, limit: Json) -> None:
        """Claude tells of a limit only when it changes, so not for a second turn that meets it."""
        self._resets_at = reset_of(limit)

    def finish(self, result: Json, usage: Usage | None) -> list[Output]:
        if self._stopping or str(result.get("terminal_reason")).startswith("aborted"):
            return self._end(TurnEnded("stopped", usage=usage))
        if result.get("is_error"):
            code = FAILURE_CODES.get(self._api_error) or "provider_error"
            resets_at = self._resets_at if code == "rate_limited" else None
            failure = Failure(code, error_words(result), resets_at)
            cut = self._api_error == "max_output_tokens"
            return self._end(TurnEnded("failed", failure, usage, cut))
        return self._end(TurnEnded("completed", usage=usage))

    @property
    def busy(self) -> bool:
        return bool(self._announced or self._queued or self._unacknowledged)

    def _announce(self) -> list[Output]:
        if self._announced:
            return []
        self._announced = True
        return [TurnStarted()]

    def _end(self, ending: TurnEnded) -> list[Output]:
        self._announced = self._running = self._stopping = False
        self._api_error = ""
        return [ending, *(self._announce() if self._queued else [])]


def error_words(result: Json) -> str:
    words = result.get("result") or "\n".join(map(str, result.get("errors") or ()))
    return str(
        words or _("Claude gave no reason (%(subtype)s).") % {"subtype": result.get("subtype")}
    )
