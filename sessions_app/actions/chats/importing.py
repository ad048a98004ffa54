"""Bringing in a conversation that was begun in an agent's own CLI."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import redact, without_escapes
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.chats.controls import add_chat, require_agent, warn_of_sandboxed_code
from sessions_app.actions.chats.delivery import add_message
from sessions_app.actions.chats.journal import STORED_CHARACTERS, add_item, add_notice
from sessions_app.actions.chats.rewinding import continue_from
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.provider import recording, turns
from sessions_app.actions.transaction import changing
from sessions_app.actions.worktrees.repositories import find_repository
from sessions_app.models import Attachment, Chat, Conversation, FullText, HostJob, Item, Operation
from sessions_app.providers.contract import Prompt, Recorded, UsersCommand
from sessions_app.queries import host_calls, sandbox_policy
from sessions_app.queries.serializers import JobAnswer, serialize_job
from sessions_app.rules.attachments import image_type
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.rules.shell_commands import LONGEST_OUTPUT, end_of


@operation
def import_conversation(
    asked: Operation, repository_id: UUID, agent: str, conversation_id: str
) -> JobAnswer:
    repository = find_repository(repository_id)
    sandbox_policy.require_may_import(asked.user, repository)
    require_agent(agent)
    ask = partial(host_calls.find_conversations.ask, repository.host, repository.id)
    candidates = ask(conversation_id) if conversation_id else []
    found = next((each for each in candidates if each["agent"] == agent), None)
    if found is None:
        raise NotFound(_("That agent has no such conversation for this repository."))
    worktree = repository.worktrees.get(id=found["worktree"])
    with suppress(IntegrityError), transaction.atomic():
        chat = add_chat(asked.user, worktree, agent, {}, title=found["title"])
        Conversation.objects.create(id=conversation_id, chat=chat)
        arguments = {"conversation": conversation_id}
        return jobs.enqueue(asked, worktree, job_kinds.IMPORT, arguments, chat=chat)
    imports = HostJob.objects.filter(kind=job_kinds.IMPORT, chat__conversations=conversation_id)
    if earlier := imports.first():
        return record(asked, serialize_job(earlier), earlier.chat)
    raise Refusal("already_here", _("This conversation was begun in Orca, and has its chat."))


def store_batch(job: HostJob, batch: Sequence[Recorded]) -> None:
    """The count is stored with the items, so that a second try goes on where this one got to."""
    assert job.chat_id
    with changing(job.chat_id) as chat:
        for recorded in batch:
            at, last_seq, now = _moment(recorded.at), chat.last_seq, timezone.now()
            if isinstance(recorded.what, Prompt):
                store_prompt(chat, recorded.what, job.arguments["conversation"], at)
            elif isinstance(recorded.what, UsersCommand):
                _store_command(chat, recorded.what)
            else:
                recording.record(chat, recorded.what)
            chat.items.filter(seq__gt=last_seq).update(created_at=at)
            chat.items.filter(revision=chat.revision, updated_at__gte=now).update(updated_at=at)
        jobs.note(job, stored=job.result.get("stored", 0) + len(batch))


def finish_import(job: HostJob) -> None:
    assert job.chat_id
    with changing(job.chat_id) as chat:
        turns.interrupt_work(chat)
        # Or a call that never ended would seem to have run until now.
        chat.items.filter(state=Item.State.INTERRUPTED).update(updated_at=F("created_at"))
        continue_from(chat, job.arguments["conversation"])
        add_notice(chat, _("Imported from %(agent)s.") % {"agent": chat.profile.protocol.label})
        warn_of_sandboxed_code(chat)
        jobs.finish(job)


def store_prompt(chat: Chat, prompt: Prompt, conversation_id: str, at: datetime) -> None:
    message = add_message(
        chat,
        text=prompt.text,
        state=MessageState.DELIVERED,
        fence=0,
        conversation_id=conversation_id,
        agent_ref=prompt.ref,
        accepted_at=at,
    )
    for image in prompt.images:
        name = f"image.{image_type(image.content).removeprefix('image/') or 'bin'}"
        message.attachments.add(Attachment.objects.store(name, image.content))
    add_item(chat, Item.Kind.USER, text=prompt.text, message=message)


def _store_command(chat: Chat, command: UsersCommand) -> None:
    """It gets no `ShellCommand`, since there is nothing left to stop or to send."""
    whole = without_escapes(command.output).rstrip()[-STORED_CHARACTERS:]
    output = end_of(whole, LONGEST_OUTPUT)
    data: dict[str, object] = {"imported": True, "author": "", "error": "", "output": output}
    data |= {"exit_code": command.exit_code, "is_clipped": output != whole}
    data["clipped"] = ["output"] if output != whole else []
    state = Item.State.FAILED if command.exit_code else Item.State.DONE
    item = add_item(chat, Item.Kind.COMMAND, state=state, text=redact(command.text, []), data=data)
    if output != whole:
        FullText.objects.create(item=item, field="output", text=whole)


def _moment(written: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(written).astimezone()
    return timezone.now()
