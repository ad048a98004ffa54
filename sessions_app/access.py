"""What one user may see and do. Staff may do everything, and others what their roles allow."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, TypeVar, cast
from uuid import UUID

from django.contrib.auth import get_user
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from orca_web.platform.english import _
from sessions_app.models import Host, Member, Role
from sessions_app.rules.refusals import Forbidden, NotFound

M = TypeVar("M", bound=Model)
View = TypeVar("View", bound=Callable[..., Any])


class Need(Enum):
    """What a signed-in user must have to use a view. `orca_web.access.permissions` enforces it."""

    NO_ROLE = auto()  # the view shows only what `Access` lets through, or the user's own account
    VIEW = auto()  # this role, in the repository of each thing that the address names
    OPERATE = auto()
    OPERATE_SOMEWHERE = auto()  # the thing is in the body, so the view asks `Access` itself
    STAFF = auto()


def requires(need: Need) -> Callable[[View], View]:
    def declare(view: View) -> View:
        vars(view)["needs"] = {"*": need}  # by method
        return view

    return declare


@dataclass(frozen=True)
class Access:
    staff: bool = False
    viewed: frozenset[UUID] = frozenset()  # repositories, the operated ones included
    operated: frozenset[UUID] = frozenset()

    @classmethod
    def of(cls, user: User | AnonymousUser | None) -> "Access":
        if not (isinstance(user, User) and user.is_active):
            return cls()
        if user.is_staff:
            return cls(staff=True)
        roles = dict(Member.objects.filter(user=user).values_list("repository", "role"))
        operated = (repository for repository, role in roles.items() if role == Role.OPERATE)
        return cls(viewed=frozenset(roles), operated=frozenset(operated))

    @classmethod
    def of_session(cls, session_key: str | None) -> "Access":
        """As it is now, for whatever outlasts the request that began it."""
        return cls.of(user_of_session(session_key))

    @property
    def stamp(self) -> str:
        """The same in every process, for a page to tell that it was drawn for other roles."""
        facts = (self.staff, sorted(self.viewed), sorted(self.operated))
        return hashlib.blake2s(repr(facts).encode(), digest_size=8).hexdigest()

    def may(self, role: Role, repository_id: UUID | None) -> bool:
        return self.staff or repository_id in self._with(role)

    def limit(self, rows: QuerySet[M], repository: str, role: Role = Role.VIEW) -> QuerySet[M]:
        """`repository` is the lookup that leads from a row to its repository."""
        return rows if self.staff else rows.filter(**{f"{repository}__in": self._with(role)})

    def require(self, role: Role, rows: QuerySet[M], repository: str) -> None:
        """What a user may not view gets the same answer as what does not exist."""
        if self.staff or self.limit(rows, repository, role).exists():
            return
        if not self.limit(rows, repository).exists():
            raise NotFound(_("There is nothing with that id, or you are not a member there."))
        raise Forbidden(_("You may only view this repository. Staff can let you operate it."))

    def hosts(self) -> QuerySet[Host]:
        """Those on which the user may run agents."""
        hosts = self.limit(Host.objects.all(), "repositories", Role.OPERATE)
        return hosts.distinct().order_by("name")

    def _with(self, role: Role) -> frozenset[UUID]:
        return self.operated if role is Role.OPERATE else self.viewed


def user_of_session(session_key: str | None) -> User | AnonymousUser:
    request = SimpleNamespace(session=SessionStore(session_key))
    return get_user(cast(HttpRequest, request))


def access_of(request: HttpRequest) -> Access:
    known: Access | None = vars(request).get("access")
    return known or vars(request).setdefault("access", Access.of(request.user))
