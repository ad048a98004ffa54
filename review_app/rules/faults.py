"""A fault is not a verdict. What each kind is, and what is done about it unasked."""

import re
from enum import StrEnum

from orca_web.platform.review_settings import Settings
from sessions_app.rules.problems import Code, Problem


class FaultKind(StrEnum):
    TIMEOUT = "timeout"
    PROVIDER = "provider"
    PROTOCOL_MISSING = "protocol_missing"
    DECISION_INVALID = "decision_invalid"
    EVIDENCE_READ = "evidence_read"
    AUTHENTICATION = "authentication"
    CONFIGURATION = "configuration"
    PERMISSION = "permission"
    SNAPSHOT = "snapshot"
    CHECK_INFRASTRUCTURE = "check_infrastructure"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


class Response(StrEnum):
    RETRY = "retry"
    SUPPLEMENT = "supplement"
    CORRECTION = "correction"
    NONE = "none"


MOST_IDENTICAL_REFUSALS = 3
# By the code of a read's refusal. One for a call out of its order is none of these.
BAD_ARGUMENTS = {
    *("bad_arguments", "bad_limit", "offset_out_of_range", "out_of_scope", "nothing_read"),
    *("no_such_event", "event_unsettled", "not_an_input", "no_such_image", "not_an_image"),
    *("no_such_file", "not_changed", "no_such_check"),
}
FAILED_READS = {
    **dict.fromkeys(BAD_ARGUMENTS, FaultKind.EVIDENCE_READ),
    "snapshot_unreadable": FaultKind.SNAPSHOT,
}

_BY_CODE = {
    Code.SIGNED_OUT: FaultKind.AUTHENTICATION,
    Code.RATE_LIMITED: FaultKind.PROVIDER,
    Code.PROCESS_EXITED: FaultKind.PROVIDER,
    Code.START_FAILED: FaultKind.CONFIGURATION,
    Code.WORKER_LOST: FaultKind.CANCELLED,
    Code.SHUTDOWN: FaultKind.CANCELLED,
}
# Agents pass on an API's failure as prose. The first status in it is the API's own.
_STATUS = re.compile(r"(?<![\w.:/-])[45]\d\d(?![\w/-]|\.\d)")
_BY_STATUS = {
    **dict.fromkeys([408, 429, 500, 502, 503, 504, 529], FaultKind.PROVIDER),
    **dict.fromkeys([400, 404], FaultKind.CONFIGURATION),
    401: FaultKind.AUTHENTICATION,
    403: FaultKind.PERMISSION,
}
_PASSING = re.compile(
    r"timed? ?out|connect|ECONN|overloaded|high demand|unavailable|internal server error", re.I
)


def kind_of(problem: Problem) -> FaultKind:
    if problem.code in _BY_CODE:
        return _BY_CODE[problem.code]
    if problem.code != Code.PROVIDER_ERROR:
        return FaultKind.UNKNOWN
    if status := _STATUS.search(problem.message):
        return _BY_STATUS.get(int(status[0]), FaultKind.UNKNOWN)
    return FaultKind.PROVIDER if _PASSING.search(problem.message) else FaultKind.UNKNOWN


def response_to(
    kind: FaultKind, settings: Settings, *, retries: int, supplements: int, corrections: int
) -> Response:
    match kind:
        case FaultKind.TIMEOUT | FaultKind.PROVIDER:
            response, left = Response.RETRY, settings.review_fault_retry_attempts - retries
        case FaultKind.PROTOCOL_MISSING | FaultKind.DECISION_INVALID:
            response, left = Response.SUPPLEMENT, settings.review_repair_attempts - supplements
        case FaultKind.EVIDENCE_READ:
            response = Response.CORRECTION
            left = settings.review_read_correction_attempts - corrections
        case _:
            return Response.NONE
    return response if left > 0 else Response.NONE
