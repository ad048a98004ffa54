"""Starting an agent while its chat's first message is still being typed.

A prewarmed chat is in no list. Creating a chat takes one over if it fits, so the page needs
no id beforehand, and two tabs can never end up with the same chat.
"""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from sessions_app.actions.chats.controls import (
    add_chat,
    checked_options,
    prewarmed_chat_for,
    require_agent,
)
from sessions_app.actions.chats.viewings import VIEWING_TERM
from sessions_app.actions.provider.leases import outdate_providers, want_start
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Viewing, Worktree
from sessions_app.queries import sandbox_policy
from sessions_app.rules.sandbox import SANDBOX
from sessions_app.rules.status import ChatRole


def warm(user: User, worktree: Worktree, agent: str, mode: str) -> None:
    options = checked_options({"permission_mode": mode})
    require_agent(agent)
    refused = sandbox_policy.mode_refusal(worktree.repository, mode, staff=user.is_staff)
    # Typing must not start an unconfined agent on code that a sandboxed one wrote.
    if worktree.is_gone or refused or (worktree.is_confined and mode != SANDBOX):
        return
    with transaction.atomic():
        fitting = prewarmed_chat_for(user, worktree, agent, options)
        with changing(
            fitting or add_chat(user, worktree, agent, options, role=ChatRole.PREWARMED).id
        ) as chat:
            if chat.is_prewarmed:
                # Or a worker with its fill of idle agents would let this one go at once.
                typing = {"holds": True, "expires_at": timezone.now() + VIEWING_TERM}
                chat.viewings.update_or_create(id=chat.id, defaults=typing)
                want_start(chat)
    others = Chat.objects.filter(role=ChatRole.PREWARMED, creator=user).exclude(id=chat.id)
    Viewing.objects.filter(chat__in=others).delete()
    outdate_providers(others)
