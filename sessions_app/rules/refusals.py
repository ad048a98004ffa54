from http import HTTPStatus

from sessions_app.rules.lease import OwnerVerdict

# Repeating the request, with its op_id, goes on waiting.
STILL_RUNNING = ("job_running", "worktree_preparing", "clone_running")


class Refusal(Exception):
    """A request that changed nothing. The message names the cause, and the mend if one is known."""

    def __init__(
        self,
        code: str,
        message: str,
        status: int = HTTPStatus.CONFLICT,
        *,
        owner_verdict: OwnerVerdict | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.owner_verdict = owner_verdict


class BadInput(Refusal):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message, HTTPStatus.UNPROCESSABLE_ENTITY)


class NotFound(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__("not_found", message, HTTPStatus.NOT_FOUND)


class Unavailable(Refusal):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message, HTTPStatus.SERVICE_UNAVAILABLE)


class Forbidden(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__("forbidden", message, HTTPStatus.FORBIDDEN)
