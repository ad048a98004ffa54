from collections.abc import Iterable
from typing import Any, Generic, TypeVar, cast
from uuid import uuid4

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from orca_web.access.models import Token
from orca_web.access.tokens import administrators
from sessions_app.models import Operation

M = TypeVar("M", bound=Model)


class LedgerAdmin(admin.ModelAdmin, Generic[M]):  # type: ignore[type-arg]
    """What staff change here is in the ledger, like every other change."""

    deletion = ""  # the ledger's word, if it has one already

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return super().changelist_view(request, *args, **kwargs)
        with transaction.atomic():  # as the other views are already
            return super().changelist_view(request, *args, **kwargs)

    def log_addition(self, request: HttpRequest, obj: M, message: Any) -> Any:
        self._record(request, f"add_{self.opts.model_name}", obj)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: M, message: Any) -> Any:
        self._record(request, f"change_{self.opts.model_name}", obj, changes=message)
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[M]) -> Any:
        for each in queryset:
            self._record(request, self.deletion or f"delete_{self.opts.model_name}", each)
        return super().log_deletions(request, queryset)

    def _record(self, request: HttpRequest, kind: str, obj: M, **more: object) -> None:
        answer = {"id": obj.pk, "name": str(obj), **more}
        if isinstance(obj, Token):
            answer["user"] = obj.user.username
        user = cast(User, request.user)
        Operation.objects.create(user=user, op_id=str(uuid4()), kind=kind, answer=answer)


@admin.register(Token)
class TokenAdmin(LedgerAdmin[Token]):
    """Tokens are listed, and revoked by deleting them."""

    fields = list_display = ("name", "user", "created")
    deletion = "revoke_token"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False


class UserForm(UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        if "is_staff" in self.changed_data:  # or Records would be empty for new staff
            self.cleaned_data["is_superuser"] = self.cleaned_data["is_staff"]
        stays = all(map(self.cleaned_data.get, ("is_active", "is_staff", "is_superuser")))
        if not stays and _are_the_last([self.instance]):
            raise ValidationError(
                _(
                    "This is the last active user who can manage users. Make another user "
                    "staff first."
                )
            )


admin.site.unregister([User, Group])


@admin.register(User)
class UserAdmin(LedgerAdmin[User], auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = UserForm

    def user_change_password(self, *args: Any, **kwargs: Any) -> Any:
        with transaction.atomic():
            return super().user_change_password(*args, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *deleted, protected = super().get_deleted_objects(objs, request)
        with transaction.atomic():
            # The ledger is about to name whoever deletes.
            if request.user in objs or _are_the_last(objs):
                protected.append(_("You cannot delete yourself, or the last active staff user."))
        return *deleted, protected


@admin.register(Group)
class GroupAdmin(LedgerAdmin[Group], auth_admin.GroupAdmin):
    pass


def _are_the_last(users: Iterable[User]) -> bool:
    """Locks them all, so that two cannot remove each other at once."""
    remaining = set(administrators().select_for_update().order_by("id"))
    return bool(remaining) and remaining <= set(users)
