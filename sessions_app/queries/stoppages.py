from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet

from sessions_app.access import Access
from sessions_app.models import Role, Stoppage, UserSettings

SAME_RESET = timedelta(minutes=2)


def goes_on_after_limits(user: User) -> bool:
    return UserSettings.objects.filter(user=user, goes_on_after_limits=True).exists()


def stopped_alike(stoppage: Stoppage, access: Access | None = None) -> QuerySet[Stoppage]:
    """Those with the same cause, itself included. An agent's name stands for one account."""
    found = Stoppage.objects.current().filter(item__chat__role="user")
    if stoppage.renewable:
        return found.filter(pk=stoppage.pk)
    code = stoppage.item.data["problem"]["code"]
    found = found.filter(item__data__problem__code=code, renewable=False)
    if not stoppage.is_budget:
        found = found.filter(agent=stoppage.agent)
    if at := stoppage.resets_at:
        found = found.filter(resets_at__range=(at - SAME_RESET, at + SAME_RESET))
    else:
        found = found.filter(resets_at=None)
    where = "item__chat__worktree__repository"
    return access.limit(found, where, Role.OPERATE) if access else found
