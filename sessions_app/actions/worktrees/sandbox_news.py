from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from django.db.models import F

from orca_web.platform.text import storable
from sessions_app.actions.chats.journal import add_notice
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat
from sessions_app.rules.refusals import NotFound


def tell_chats(worktree_id: UUID, news: Sequence[str]) -> None:
    """Those that are in a turn, or else the one that was last active."""
    chats = Chat.objects.listed().filter(worktree=worktree_id)
    latest = chats.order_by(F("archived_at").desc(nulls_first=True), "-last_activity_at")[:1]
    for chat in chats.filter(turn__isnull=False) or latest:
        with suppress(NotFound), changing(chat.id) as changed:
            for text in news:
                add_notice(changed, storable(text), warning=True)
