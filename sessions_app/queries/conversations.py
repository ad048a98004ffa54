"""Finding the conversations that the agents' own CLIs have had in a repository."""

import os
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from uuid import UUID

from typing_extensions import TypedDict

from orca_web.platform.text import hide
from sessions_app import job_kinds
from sessions_app.models import Conversation, HostJob, Worktree, all_agents
from sessions_app.providers.contract import Environment
from sessions_app.rules.messages import title_from

MOST_PER_AGENT = 100


class FoundConversation(TypedDict):
    agent: str
    id: str
    title: str
    worktree: str
    changed_at: str
    chat: str | None  # the one that it was imported as


def find_conversations(
    repository_id: UUID, inherited: Environment, only: str = ""
) -> list[FoundConversation]:
    """Latest first. Those begun in Orca are left out, unless `only` names one."""
    present = Worktree.objects.filter(repository=repository_id, state=Worktree.State.READY)
    worktrees = {Path(path): str(id_) for id_, path in present.values_list("id", "path")}
    known = Conversation.objects.filter(chat__worktree__repository=repository_id)
    ours = set(known.values_list("id", flat=True))
    imports = HostJob.objects.filter(kind=job_kinds.IMPORT, worktree__repository=repository_id)
    imported = {job.arguments["conversation"]: str(job.chat_id) for job in imports.filter(error="")}

    @cache
    def worktree_of(folder: str) -> str:
        path = Path(os.path.realpath(folder))
        for place in (path, *path.parents):
            if place in worktrees:
                return worktrees[place]
            if os.path.lexists(place / ".git"):
                break  # another repository, inside one of ours
        return ""

    def wanted(conversation_id: str) -> bool:
        if only:
            return conversation_id == only
        return conversation_id in imported or conversation_id not in ours

    found: list[FoundConversation] = []
    for agent in all_agents().values():
        if not (history := agent.protocol.history):
            continue
        saved = history.find(agent.environment(inherited), lambda path: bool(worktree_of(path)))
        # Profiles may share a home; the first to have a conversation is offered for it.
        listed = set() if only else {each["id"] for each in found}
        for each in islice((s for s in saved if wanted(s.id)), 1 if only else MOST_PER_AGENT):
            if each.id not in listed:
                found.append(
                    {
                        "agent": agent.name,
                        "id": each.id,
                        "title": title_from(hide(each.first_prompt, agent.secrets)),
                        "worktree": worktree_of(each.folder),
                        "changed_at": datetime.fromtimestamp(each.changed_at, UTC).isoformat(),
                        "chat": imported.get(each.id),
                    }
                )
    return sorted(found, key=lambda each: each["changed_at"], reverse=True)
