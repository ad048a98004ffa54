from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions import approvals
from sessions_app.actions.approvals import ApprovalAnswer
from sessions_app.rules.approvals import RuleKind
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["repositories"])


class NewApproval(Change):
    kind: RuleKind
    subject: str = Field("", description="The command line, the host or the tool. None for edits.")


class Approvals(TypedDict):
    approvals: list[ApprovalAnswer]


@router.get("/repos/{repository_id}/approvals", response=Approvals)
@requires(Need.OPERATE)
def list_approvals(request: HttpRequest, repository_id: UUID) -> Approvals:
    """What its agents may do unasked outside the sandbox, oldest first."""
    return {"approvals": approvals.approvals_of(repository_id)}


@router.post("/repos/{repository_id}/approvals", response=ApprovalAnswer)
@requires(Need.OPERATE)
def add_approval(request: HttpRequest, repository_id: UUID, body: NewApproval) -> ApprovalAnswer:
    return approvals.add_approval(body.requester(request), repository_id, body.kind, body.subject)


@router.delete("/repos/{repository_id}/approvals/{approval_id}", response=ApprovalAnswer)
@requires(Need.OPERATE)
def remove_approval(
    request: HttpRequest,
    repository_id: UUID,
    approval_id: UUID,
    query: Query[Change],
    body: Change = NO_BODY,
) -> ApprovalAnswer:
    """The next such call asks again, in running chats too."""
    requester = body.or_in(query).requester(request)
    return approvals.remove_approval(requester, repository_id, approval_id)
