"""Who may use which route. Every request of a user who is not staff is judged here.

An address that names something needs a role in that thing's repository: view to read, and operate
for anything else. Any other address is for staff, unless it is listed below. So a new route is
closed until it is opened on purpose.
"""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from review_app.models import Job, Outcome
from sessions_app.access import Access
from sessions_app.models import (
    Attachment,
    Chat,
    Item,
    Message,
    Repository,
    Request,
    Role,
    Worktree,
    WorktreeJob,
)
from sessions_app.rules.refusals import Forbidden, NotFound

OF_CHAT = "chat__worktree__repository"

# By its name in a route: what an id stands for, and the way from there to the repository.
THINGS: dict[str, tuple[type[Model], str]] = {
    "repository_id": (Repository, "id"),
    "worktree_id": (Worktree, "repository"),
    "job_id": (WorktreeJob, "worktree__repository"),
    "chat_id": (Chat, "worktree__repository"),
    "message_id": (Message, OF_CHAT),
    "request_id": (Request, OF_CHAT),
    "review_id": (Job, f"task__{OF_CHAT}"),
    "outcome_id": (Outcome, f"job__task__{OF_CHAT}"),
}

# These show only what the user's `Access` lets through.
READ_BY_ALL = {
    "",
    "metrics",
    "dialogs/agents",
    "suggestions/agent-standing",
    "suggestions/palette",
    "api/v1/agents",
    "api/v1/agents/<name>/status",
    "api/v1/chats",
    "api/v1/healthz",
    "api/v1/me",
    "api/v1/openapi.json",
    "api/v1/operations/<path:op_id>",
    "api/v1/repos",
    "api/v1/search",
}
# These reach only the user's own account, or nothing.
USED_BY_ALL = {
    "logout",
    "dialogs/account",
    "dialogs/account/password",
    "api/v1/tokens",
    "api/v1/tokens/<token_id>",
    "^api/",
}
# A new chat's worktree is in the body, so its view asks `Access` itself.
USED_BY_OPERATORS = {"api/v1/attachments", "api/v1/chats"}
FOR_STAFF = {
    "dialogs/repositories/<uuid:repository_id>/members",
    "api/v1/repos/<repository_id>/members",
}
# Reads that only lead up to an act, or that look beyond the chats.
READ_BY_OPERATORS = (
    "dialogs/chats/",
    "dialogs/messages/",
    "dialogs/repositories/",
    "dialogs/worktrees/",
    "suggestions/worktrees/",
    "api/v1/chats/<chat_id>/terminal-command",
    "api/v1/repos/<repository_id>/conversations",
)


def check(user: User, access: Access, method: str, route: str, ids: Mapping[str, Any]) -> None:
    """Raises a refusal."""
    reads = method in ("GET", "HEAD")
    if access.staff or route in USED_BY_ALL or (reads and route in READ_BY_ALL):
        return
    if route.startswith("admin/"):
        return  # it sends all but staff to sign in
    if route in USED_BY_OPERATORS:
        if not access.operated:
            raise Forbidden(_("You operate no repository. Staff can make you a member of one."))
        return
    named = ids.keys() & {*THINGS, "attachment_id"}
    if route in FOR_STAFF or not named:
        raise Forbidden(_("Only staff can do this."))
    role = Role.VIEW if reads and not route.startswith(READ_BY_OPERATORS) else Role.OPERATE
    try:
        for name in named & THINGS.keys():
            model, repository = THINGS[name]
            access.require(role, model._default_manager.filter(pk=ids[name]), repository)
        if "attachment_id" in named:
            _require_attachment(user, access, ids["attachment_id"])
    except ValidationError:
        raise NotFound(_("There is nothing with that id.")) from None


def _require_attachment(user: User, access: Access, id_: Any) -> None:
    attachment = Attachment.objects.filter(id=id_)
    from_tool = Item.objects.filter(id__in=attachment.values("item"))
    if not (attachment.filter(uploader=user).exists() or access.limit(from_tool, OF_CHAT).exists()):
        access.require(Role.VIEW, Message.objects.filter(attachments=id_), OF_CHAT)
