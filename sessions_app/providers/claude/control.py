"""The requests and replies that travel beside the conversation."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from orca_web.platform.english import _
from sessions_app.providers.contract import Json, Output, Write


@dataclass(frozen=True)
class Reply:
    body: Json
    error: str  # empty on success


ReplyHandler = Callable[[Reply], list[Output]]


class Control:
    """Pairs each of our requests with Claude's reply."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._handlers: dict[str, ReplyHandler] = {}

    def ask(self, subtype: str, then: ReplyHandler | None = None, **fields: object) -> Write:
        request_id = f"orca-{next(self._numbers)}"
        if then is not None:
            self._handlers[request_id] = then
        request = {"subtype": subtype, **fields}
        return Write({"type": "control_request", "request_id": request_id, "request": request})

    def replied(self, response: Json) -> list[Output]:
        handler = self._handlers.pop(response["request_id"], None)
        if handler is None:
            return []
        succeeded = response.get("subtype") == "success"
        error = "" if succeeded else str(response.get("error") or _("Claude gave no reason."))
        return handler(Reply(response.get("response") or {}, error))


def success(request_id: str, body: Json) -> Write:
    return _response(subtype="success", request_id=request_id, response=body)


def error(request_id: str, reason: str) -> Write:
    return _response(subtype="error", request_id=request_id, error=reason)


def _response(**response: object) -> Write:
    return Write({"type": "control_response", "response": response})
