"""Bringing in a conversation that was begun in an agent's own CLI."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID, uuid4

from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from sessions_app.actions import jobs, recording, turns
from sessions_app.actions.answers import JobAnswer, of_job
from sessions_app.actions.changes import changing
from sessions_app.actions.chats import add_chat, require_agent
from sessions_app.actions.hosts import ask_host
from sessions_app.actions.journal import add_item, add_notice
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.repositories import find_repository
from sessions_app.actions.rewinding import continue_from
from sessions_app.models import Chat, Conversation, Item, Operation, Repository, WorktreeJob
from sessions_app.providers.contract import Prompt, Recorded
from sessions_app.rules.jobs import JobKind
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import NotFound, Refusal


class FoundConversation(TypedDict):
    agent: str
    id: str
    title: str
    worktree: str
    changed_at: str
    chat: str | None  # the one that it was imported as


def find_conversations(repository: Repository, only: str = "") -> list[FoundConversation]:
    found: list[FoundConversation] = ask_host(
        repository.host, "find_conversations", str(repository.id), only
    )
    return found


@operation
def import_conversation(
    asked: Operation, repository_id: UUID, agent: str, conversation_id: str
) -> JobAnswer:
    repository = find_repository(repository_id)
    require_agent(agent)
    candidates = find_conversations(repository, conversation_id) if conversation_id else []
    found = next((each for each in candidates if each["agent"] == agent), None)
    if found is None:
        raise NotFound(_("That agent has no such conversation for this repository."))
    worktree = repository.worktrees.get(id=found["worktree"])
    with suppress(IntegrityError), transaction.atomic():
        chat = add_chat(asked.user, worktree, agent, {}, found["title"])
        Conversation.objects.create(id=conversation_id, chat=chat)
        arguments = {"conversation": conversation_id}
        return jobs.enqueue(asked, worktree, JobKind.IMPORT, arguments, chat=chat)
    imports = WorktreeJob.objects.filter(kind=JobKind.IMPORT, chat__conversations=conversation_id)
    if earlier := imports.first():
        return record(asked, of_job(earlier), earlier.chat)
    raise Refusal("already_here", _("This conversation was begun in Orca, and has its chat."))


def store_batch(job: WorktreeJob, batch: Sequence[Recorded]) -> None:
    """The count is stored with the items, so that a second try goes on where this one got to."""
    assert job.chat_id
    with changing(job.chat_id) as chat:
        for recorded in batch:
            at, last_seq = _moment(recorded.at), chat.last_seq
            if isinstance(recorded.what, Prompt):
                store_prompt(chat, recorded.what, job.arguments["conversation"], at)
            else:
                recording.record(chat, recorded.what)
            chat.items.filter(seq__gt=last_seq).update(created_at=at)
            chat.items.filter(seq=chat.last_seq).update(updated_at=at)
        jobs.note(job, stored=job.result.get("stored", 0) + len(batch))


def finish_import(job: WorktreeJob) -> None:
    assert job.chat_id
    with changing(job.chat_id) as chat:
        turns.interrupt_work(chat)
        continue_from(chat, job.arguments["conversation"])
        add_notice(chat, _("Imported from %(agent)s.") % {"agent": chat.profile.protocol.label})
        jobs.finish(job)


def store_prompt(chat: Chat, prompt: Prompt, conversation_id: str, at: datetime) -> None:
    chat.last_message_number += 1
    message = chat.messages.create(
        number=chat.last_message_number,
        author_id=chat.creator_id,
        op_id=str(uuid4()),
        text=prompt.text,
        epoch=chat.epoch,
        state=MessageState.DELIVERED,
        fence=0,
        conversation_id=conversation_id,
        agent_ref=prompt.ref,
        accepted_at=at,
    )
    add_item(chat, Item.Kind.USER, text=prompt.text, message=message)


def _moment(written: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(written).astimezone()
    return timezone.now()
