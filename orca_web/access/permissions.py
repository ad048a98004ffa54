"""Judging each request of a user who is not staff, by what its view declares with `@requires`.

A view that declares nothing is for staff, so a new route is closed until it is opened on purpose.
"""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from review_app.models import Landing, Outcome, Race, Review
from sessions_app.access import Access, Need
from sessions_app.models import (
    Attachment,
    Automation,
    Chat,
    HostJob,
    Item,
    Message,
    Repository,
    Request,
    Role,
    ShellCommand,
    Terminal,
    Worktree,
)
from sessions_app.queries.terminals import open_to
from sessions_app.rules.refusals import Forbidden, NotFound

OF_CHAT = "chat__worktree__repository"

# By its name in a route: what an id stands for, and the way from there to the repository.
THINGS: dict[str, tuple[type[Model], str]] = {
    "repository_id": (Repository, "id"),
    "worktree_id": (Worktree, "repository"),
    "automation_id": (Automation, "repository"),
    "race_id": (Race, "repository"),
    "job_id": (HostJob, "worktree__repository"),
    "terminal_id": (Terminal, "worktree__repository"),
    "landing_id": (Landing, "worktree__repository"),
    "chat_id": (Chat, "worktree__repository"),
    "message_id": (Message, OF_CHAT),
    "command_id": (ShellCommand, OF_CHAT),
    "request_id": (Request, OF_CHAT),
    "review_id": (Review, OF_CHAT),
    "outcome_id": (Outcome, f"review__{OF_CHAT}"),
}


def need_of(view: object, method: str) -> Need | None:
    needs: dict[str, Need | None] = getattr(view, "needs", {})
    return needs.get(method, needs.get("*"))


def check(user: User, access: Access, method: str, view: object, ids: Mapping[str, Any]) -> None:
    """Raises a refusal."""
    need = need_of(view, method)
    if access.staff or need is Need.NO_ROLE:
        return
    if need is Need.OPERATE_SOMEWHERE:
        if not access.operated:
            raise Forbidden(_("You operate no repository. Staff can make you a member of one."))
        return
    named = ids.keys() & {*THINGS, "attachment_id"}
    if need not in (Need.VIEW, Need.OPERATE) or not named:
        raise Forbidden(_("Only staff can do this."))
    role = Role.VIEW if need is Need.VIEW and method in ("GET", "HEAD") else Role.OPERATE
    try:
        for name in named & THINGS.keys():
            model, repository = THINGS[name]
            access.require(role, model._default_manager.filter(pk=ids[name]), repository)
        if "terminal_id" in named and not open_to(access).filter(id=ids["terminal_id"]).exists():
            raise Forbidden(_("This terminal is outside the sandbox, so only staff can use it."))
        if "attachment_id" in named:
            _require_attachment(user, access, ids["attachment_id"])
    except ValidationError:
        raise NotFound(_("There is nothing with that id.")) from None


def _require_attachment(user: User, access: Access, id_: Any) -> None:
    attachment = Attachment.objects.filter(id=id_)
    from_tool = Item.objects.filter(id__in=attachment.values("item"))
    if not (attachment.filter(uploader=user).exists() or access.limit(from_tool, OF_CHAT).exists()):
        access.require(Role.VIEW, Message.objects.filter(attachments=id_), OF_CHAT)
