"""Who is a member of a repository, and in which role."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from typing_extensions import TypedDict

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app import notifications
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.models import Operation, Role
from sessions_app.rules.refusals import BadInput


class MemberAnswer(TypedDict):
    repo: str
    user: str
    role: str | None


def members_of(repository_id: UUID) -> list[MemberAnswer]:
    members = find_repository(repository_id).members.order_by("user__username")
    return [
        {"repo": str(repository_id), "user": user, "role": role}
        for user, role in members.values_list("user__username", "role")
    ]


@operation
def set_member(
    asked: Operation, repository_id: UUID, username: str, role: Role | None
) -> MemberAnswer:
    """With no role, the user is a member no more."""
    repository, username = find_repository(repository_id), storable(username.strip()[:200])
    user = User.objects.filter(username=username).first()
    if user is None:
        message = _("There is no user “%(name)s”. Add one with `orca-web manage adduser`.")
        raise BadInput("unknown_user", message % {"name": username})
    with transaction.atomic():
        if role:
            repository.members.update_or_create(user=user, defaults={"role": role})
        else:
            repository.members.filter(user=user).delete()
        # At this, each socket checks its user's access.
        transaction.on_commit(notifications.feed_changed)
        return record(asked, MemberAnswer(repo=str(repository.id), user=username, role=role))
