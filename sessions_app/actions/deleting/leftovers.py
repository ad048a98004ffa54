"""What a host has of some chats, noted before they are deleted. It holds ids, and no text."""

from collections import defaultdict

from django.db.models import QuerySet
from typing_extensions import TypedDict

from sessions_app.models import Attachment, Chat, Conversation, Lease, Message
from sessions_app.rules.lease import LeaseState


class Provider(TypedDict):
    mark: str
    boot_id: str
    pid: int | None
    pid_started: float | None


class Leftovers(TypedDict):
    providers: list[Provider]
    chats: list[str]
    attachments: list[str]
    conversations: dict[str, list[str]]  # by agent
    snapshots: dict[str, list[str]]  # of these worktrees, by the path of their repository
    sandboxes: list[str]  # of these worktrees


def leftovers_of(chats: QuerySet[Chat]) -> Leftovers:
    leases = Lease.objects.filter(chat__in=chats).exclude(state=LeaseState.RELEASED)
    on_host = Message.objects.filter(
        chat__worktree__repository__host__in=chats.values("worktree__repository__host")
    )
    attachments = Attachment.objects.filter(messages__chat__in=chats)
    attachments = attachments.exclude(messages__in=on_host.exclude(chat__in=chats))
    conversations = defaultdict(list)
    had = Conversation.objects.filter(chat__in=chats)
    for agent, conversation_id in had.values_list("chat__agent", "id"):
        conversations[agent].append(conversation_id)
    return {
        "providers": list(leases.values("mark", "boot_id", "pid", "pid_started")),
        "chats": [id_.hex for id_ in chats.values_list("id", flat=True)],
        "attachments": [id_.hex for id_ in set(attachments.values_list("id", flat=True))],
        "conversations": conversations,
        "snapshots": {},
        "sandboxes": [],
    }
