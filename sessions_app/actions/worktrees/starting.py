"""Starting a piece of work: its worktree, its chat and its first message, all or none."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from uuid import UUID

from typing_extensions import TypedDict

from orca_web.platform.english import _
from sessions_app.actions.chats import controls, messages
from sessions_app.actions.chats.attachments import find_uploads
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.worktrees.repositories import find_repository, new_worktree
from sessions_app.git.names import short_name
from sessions_app.models import Message, Operation, Repository, Worktree
from sessions_app.rules.refusals import BadInput, NotFound
from sessions_app.rules.worktrees import WhenDone
from sessions_app.supervision import Source, supervisor


@dataclass(frozen=True)
class Place:
    """Either a worktree that is there, or what a new one is to be."""

    worktree: UUID | None = None
    name: str | None = None
    base: str | None = None
    when_done: WhenDone | None = None


class WorkAnswer(TypedDict):
    worktree: str
    chat: str
    message: str
    epoch: int


@operation
def start_work(
    asked: Operation,
    repository_id: UUID,
    place: Place,
    agent: str,
    options: Mapping[str, str],
    text: str,
    attachment_ids: Sequence[UUID] = (),
    *,
    remember: bool = False,
) -> WorkAnswer:
    """The message waits for the checkout. What is remembered only ever fills in a form."""
    repository, options = find_repository(repository_id), controls.checked_options(options)
    with new_work(asked, repository, place, agent, options, text, attachment_ids) as message:
        chat = message.chat
        if remember:
            is_new = repository.is_git and not place.worktree
            ending = {"when_done": chat.worktree.when_done} if is_new else {}
            _remember(asked, repository, {"agent": agent, **options, **ending})
        answer = WorkAnswer(
            worktree=str(chat.worktree_id),
            chat=str(chat.id),
            message=str(message.id),
            epoch=chat.epoch,
        )
        return record(asked, answer, chat)


@contextmanager
def new_work(
    asked: Operation,
    repository: Repository,
    place: Place,
    agent: str,
    options: Mapping[str, str],
    text: str,
    attachment_ids: Sequence[UUID] = (),
    *,
    approves_plans: bool = False,
) -> Iterator[Message]:
    """Its first message, inside the transaction that stores it all."""
    controls.require_agent(agent)
    text = messages.checked_text(text, may_be_empty=bool(attachment_ids))
    is_new = repository.is_git and not place.worktree
    source = supervisor().source_of(repository, text) if is_new else None
    with ExitStack() as storing:
        if not is_new:
            worktree = _existing(repository, place)
        else:
            worktree = storing.enter_context(_new(repository, place, text, source))
            worktree.when_done = place.when_done or WhenDone.CHECK
            worktree.save(update_fields=["when_done"])
        chat = storing.enter_context(controls.new_chat(asked.user, worktree, agent, options))
        if source:
            source.attach(worktree)
            text, chat.title = source.text, source.title
        if approves_plans:
            supervisor().approve_plans(chat)
        yield messages.enqueue(chat, asked, text, find_uploads(asked.user, attachment_ids))


def _new(
    repository: Repository, place: Place, text: str, source: Source | None
) -> AbstractContextManager[Worktree]:
    if source and source.branch_exists:
        return new_worktree(repository, source.branch, None)
    name = (place.name or "").strip()
    usual = source.branch if source else repository.branch_prefix + short_name(text)
    return new_worktree(repository, name or usual, place.base, made_up=not name)


def _existing(repository: Repository, place: Place) -> Worktree:
    if place.name or place.base or place.when_done not in (None, WhenDone.NOTHING):
        if not repository.is_git:
            raise BadInput("not_a_repository", _("A plain folder has no branches or checks."))
        message = _("`name`, `base` and `when_done` are for a new worktree. Leave out `worktree`.")
        raise BadInput("worktree_given", message)
    worktrees = repository.worktrees.all()
    if found := (worktrees.filter(id=place.worktree) if place.worktree else worktrees).first():
        return found
    raise NotFound(_("This repository has no such worktree."))


def _remember(asked: Operation, repository: Repository, choices: dict[str, str]) -> None:
    own, _new = repository.preferences.get_or_create(user=asked.user)
    own.choices = {"when_done": own.choices.get("when_done", WhenDone.CHECK)} | choices
    own.save(update_fields=["choices"])
