"""Our end of a JSON-RPC conversation, in which both sides ask. It does no I/O."""

import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from orca_web.platform.english import _
from orca_web.platform.version import __version__
from sessions_app.providers.contract import MALFORMED, Errand, Json, Output, Write

logger = logging.getLogger(__name__)

METHOD_NOT_FOUND, FAILED = -32601, -32000
CLIENT = {"name": "orca", "title": "Orca", "version": __version__}

RequestId = int | str


@dataclass(frozen=True)
class Reply:
    result: Json = field(default_factory=dict)
    error: str = ""  # empty on success
    code: int | None = None


ReplyHandler = Callable[[Reply], list[Output]]
# Each takes a method and its parameters, and returns None if it does not know the method.
NotificationHandler = Callable[[str, Json], list[Output] | None]
RequestHandler = Callable[[RequestId, str, Json], list[Output] | None]


class Peer:
    def __init__(self, envelope: Json) -> None:
        self._envelope = envelope
        self._numbers = itertools.count(1)
        self._handlers: dict[RequestId, ReplyHandler] = {}

    def ask(self, method: str, params: Json, then: ReplyHandler = lambda reply: []) -> Write:
        number = next(self._numbers)
        self._handlers[number] = then
        return self._write(id=number, method=method, params=params)

    def tell(self, method: str, params: Json) -> Write:
        return self._write(method=method, params=params)

    def reply(self, request_id: RequestId, result: Json) -> Write:
        return self._write(id=request_id, result=result)

    def refuse(self, request_id: RequestId, words: str, code: int = FAILED) -> Write:
        return self._write(id=request_id, error={"code": code, "message": words})

    def errand(self, work: Callable[[], Json], then: ReplyHandler) -> Errand:
        """What the work returns or raises comes back as a reply."""
        number = next(self._numbers)
        self._handlers[number] = then

        def do() -> Json:
            try:
                return {"id": number, "result": work()}
            except OSError as error:
                return {"id": number, "error": {"message": str(error)}}
            except MALFORMED as problem:  # whose text may hold a secret
                return {"id": number, "error": {"message": type(problem).__name__}}

        return Errand(do)

    def receive(
        self, frame: Json, notified: NotificationHandler, asked: RequestHandler
    ) -> list[Output]:
        """Every request gets a reply and every reply is heard, or one side would wait for ever."""
        params = frame.get("params") or {}
        match frame:
            case {"method": str(method), "id": int() | str() as request_id}:
                refusal = self.refuse(request_id, "Orca does not support this.", METHOD_NOT_FOUND)
                outputs = _translated(method, lambda: asked(request_id, method, params))
                return [refusal] if outputs is None else outputs
            case {"method": str(method)}:
                return _translated(method, lambda: notified(method, params)) or []
            case {"id": int() | str() as request_id} if request_id in self._handlers:
                handler = self._handlers.pop(request_id)
                outputs = _translated("reply", lambda: handler(_reply(frame)))
                unreadable = Reply(error=_("It gave an answer that Orca cannot read."))
                return handler(unreadable) if outputs is None else outputs
        logger.info("Skipped a frame that is no request, notification or awaited reply")
        return []

    def _write(self, **fields: object) -> Write:
        return Write(self._envelope | fields)


def _translated(name: str, translate: Callable[[], list[Output] | None]) -> list[Output] | None:
    # Neither the frame nor the exception's text is logged: both may hold secrets.
    try:
        outputs = translate()
    except MALFORMED as problem:
        logger.warning("Skipped a malformed %s frame (%s)", name[:60], type(problem).__name__)
        return None
    if outputs is None:
        logger.info("Skipped an unknown %s frame", name[:60])
    return outputs


def _reply(frame: Json) -> Reply:
    error = frame.get("error")
    if error is None:
        return Reply(dict(frame.get("result") or {}))
    words = str(error.get("message") or _("It gave no reason."))
    match error.get("data"):
        case {"details": str(details)} | str(details) if details not in words:
            words += f": {details}"
    return Reply(error=words.removeprefix("Internal error: "), code=error.get("code"))


def text(value: object) -> str:
    """For a field that will be stored as text: a missing one is empty, and any other malformed."""
    if not isinstance(value, str | None):
        raise TypeError
    return value or ""
