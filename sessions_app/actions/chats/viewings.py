"""What having a chat on screen does.

Looking starts nothing. Once the user types in it, the viewing holds: the chat's provider is
started, and kept for as long as the page stays.
"""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from sessions_app.actions.provider.leases import want_start
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Viewing
from sessions_app.queries import sandbox_policy
from sessions_app.rules.problems import BARS_WARMING

VIEWING_TERM = timedelta(seconds=30)
# Long enough for any request that the page sent before it left to have arrived.
REMEMBERED_FOR = timedelta(days=1)


def begin(viewing_id: UUID, chat_id: UUID) -> None:
    Viewing.objects.update_or_create(
        id=viewing_id, chat_id=chat_id, defaults={"expires_at": timezone.now() + VIEWING_TERM}
    )


def hold(viewing_id: UUID, chat_id: UUID, *, typed: bool) -> None:
    """Typing asks for a start. A reconnect does only if the typing never reached us."""
    with changing(chat_id) as chat:
        if chat.is_reviewer or chat.viewings.filter(id=viewing_id, left=True).exists():
            return
        if sandbox_policy.would_run_unconfined(chat):
            return  # only a message starts it, since even its start may run the worktree's code
        first = chat.viewings.filter(id=viewing_id, holds=False).update(holds=True)
        barred = chat.archived_at or (chat.problem and chat.problem.code in BARS_WARMING)
        # If the one automatic restart has died too, each keystroke must not bring another.
        if (first or (typed and not chat.recovered)) and not barred:
            want_start(chat)


def renew(viewing_id: UUID) -> None:
    staying = Viewing.objects.filter(id=viewing_id, left=False)
    staying.update(expires_at=timezone.now() + VIEWING_TERM)


def end(viewing_id: UUID, *, left: bool) -> None:
    """A dropped socket ends the hold too, but its page has not left and may still send."""
    staying = Viewing.objects.filter(id=viewing_id, left=False)
    if left:
        staying.update(expires_at=timezone.now(), left=True, holds=False)
    else:
        staying.update(expires_at=timezone.now())


def forget_old() -> None:
    Viewing.objects.filter(expires_at__lt=timezone.now() - REMEMBERED_FOR).delete()


def mark_read(chat_id: UUID) -> None:
    if Chat.objects.filter(id=chat_id, unread=True).exists():
        with changing(chat_id) as chat:
            chat.unread = False
