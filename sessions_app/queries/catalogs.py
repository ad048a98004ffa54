"""What an agent offers, as far as we know without starting it."""

from typing import Any

from sessions_app.models import Chat, Worktree
from sessions_app.rules.status import ChatRole


def models_for(chat: Chat) -> list[dict[str, Any]]:
    if chat.catalog:
        return list(chat.catalog.get("models", []))
    return last_reported(chat.worktree, chat.agent, "models")


def last_reported(worktree: Worktree, agent: str, part: str) -> list[dict[str, Any]]:
    """From the agent's last start in this worktree, or else in another of its repository."""
    started = Chat.objects.filter(agent=agent).exclude(catalog={})
    latest = started.exclude(role=ChatRole.REVIEWER).order_by("-lease__changed_at")
    reported = latest.values_list(f"catalog__{part}", flat=True)
    here = reported.filter(worktree=worktree).first()
    if here is not None:
        return list(here)
    return reported.filter(worktree__repository=worktree.repository_id).first() or []
