"""Asking a host about the files of a worktree."""

from http import HTTPStatus
from typing import Concatenate, ParamSpec, TypeVar

from orca_web.platform.english import _
from sessions_app.models import Worktree
from sessions_app.queries.hosts import HostCall
from sessions_app.queries.problems import require_present
from sessions_app.rules.refusals import BadInput, Refusal, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

STATUSES = {
    "file_missing": HTTPStatus.NOT_FOUND,
    "file_changed": HTTPStatus.CONFLICT,
    "file_too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "file_error": HTTPStatus.CONFLICT,
}


def require_files(worktree: Worktree) -> None:
    require_present(worktree)
    if worktree.state == Worktree.State.CREATING:
        raise Unavailable("worktree_preparing", _("The worktree is still being created."))


def ask(
    worktree: Worktree, call: HostCall[Concatenate[str, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """For a call whose first argument is the worktree's folder."""
    require_files(worktree)
    try:
        return call.ask(worktree.repository.host, worktree.path, *args, **kwargs)
    except BadInput as refusal:
        raise refusal_for(refusal.code, refusal.message) from None


def refusal_for(code: str, message: str) -> Refusal:
    """A read and a save refuse alike."""
    if code.startswith("worktree_") or code in STATUSES:
        return Refusal(code, message, STATUSES.get(code, HTTPStatus.CONFLICT))
    return BadInput(code, message)
