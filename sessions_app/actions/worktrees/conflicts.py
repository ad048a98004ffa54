"""Merging the base into a worktree, and resolving the conflicts there."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.actions.jobs import enqueue
from sessions_app.actions.ledger import operation
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import Operation, Worktree
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import JobAnswer
from sessions_app.rules.refusals import BadInput, Refusal

KEEPS = ("ours", "theirs", "both", "text")


@operation
def begin_merge(asked: Operation, worktree_id: UUID, branch: str, base: str) -> JobAnswer:
    arguments = {"branch": branch, "base": base}
    return enqueue(asked, _at_rest(worktree_id), job_kinds.BEGIN_MERGE, arguments)


@operation
def finish_merge(
    asked: Operation, worktree_id: UUID, choices: Sequence[Mapping[str, str]]
) -> JobAnswer:
    """Each choice has a file's `path` and `version`, what to `keep`, and perhaps its `text`."""
    if any(choice["keep"] not in KEEPS for choice in choices):
        raise BadInput("bad_choice", _("Keep one of: %(keeps)s.") % {"keeps": ", ".join(KEEPS)})
    return enqueue(asked, _at_rest(worktree_id), job_kinds.FINISH_MERGE, {"choices": choices})


@operation
def abort_merge(asked: Operation, worktree_id: UUID) -> JobAnswer:
    return enqueue(asked, _at_rest(worktree_id), job_kinds.ABORT_MERGE, {})


def _at_rest(worktree_id: UUID) -> Worktree:
    worktree = usable(find_worktree(worktree_id))
    if any(chat.in_turn for chat in worktree.chats.listed()):
        raise Refusal("agent_working", _("An agent is working here. Stop it, or wait for it."))
    return worktree
