"""Starting an agent while its chat's first message is still being typed.

A spare is a chat that no list shows. Creating a chat takes one over if it fits, so the page needs
no id beforehand, and two tabs can never end up with the same chat.
"""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from sessions_app.actions.changes import changing
from sessions_app.actions.chats import add_chat, checked_options, require_agent, spare_for
from sessions_app.actions.leases import outdate_providers, want_start
from sessions_app.actions.viewings import VIEWING_TERM
from sessions_app.models import Chat, Viewing, Worktree


def warm(user: User, worktree: Worktree, agent: str, mode: str) -> None:
    options = checked_options({"permission_mode": mode})
    require_agent(agent)
    if worktree.is_gone:
        return
    with transaction.atomic():
        fitting = spare_for(user, worktree, agent, options)
        with changing(fitting or add_chat(user, worktree, agent, options, spare=True).id) as chat:
            if chat.spare:
                # Or a worker with its fill of idle agents would let this one go at once.
                typing = {"holds": True, "expires_at": timezone.now() + VIEWING_TERM}
                chat.viewings.update_or_create(id=chat.id, defaults=typing)
                want_start(chat)
    others = Chat.objects.filter(spare=True, creator=user).exclude(id=chat.id)
    Viewing.objects.filter(chat__in=others).delete()
    outdate_providers(others)
