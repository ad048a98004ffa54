"""Rows for tests that need a chat but no process. Chats go through the real actions."""

from uuid import uuid4

from django.contrib.auth.models import User

from sessions_app.actions.chats import controls, messages
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import leases
from sessions_app.actions.provider.sync import Orders, Situation, repeatable_sync
from sessions_app.models import Chat, Host, HostJob, Message, Repository, Worker, Worktree
from sessions_app.providers import events
from sessions_app.rules.lease import Claim

NO_SUCH_PID = 2**31 - 1


def make_user(name="owner") -> User:
    rights = {"is_staff": True, "is_superuser": True}
    return User.objects.get_or_create(username=name, defaults=rights)[0]


def make_host(name="laptop") -> Host:
    return Host.objects.get_or_create(name=name, defaults={"id": uuid4()})[0]


def make_worker(host=None) -> Worker:
    return Worker.objects.create(host=host or make_host(), pid=NO_SUCH_PID, version="test")


def make_repository(name="shop", host=None, kind="git") -> Repository:
    place = {"host": host or make_host(), "path": f"/nowhere/{name}"}
    return Repository.objects.get_or_create(**place, name=name, defaults={"kind": kind})[0]


def make_worktree(repository=None, **fields) -> Worktree:
    repository = repository or make_repository()
    branch = f"branch-{repository.worktrees.count() + 1}"
    usual = {"branch": branch, "path": f"{repository.path}-{branch}"}
    return repository.worktrees.create(**usual | fields)


def make_clone(url, path, host=None) -> HostJob:
    arguments = {"url": str(url), "path": str(path)}
    return add_job(
        host=host or make_host(), kind="clone", key=f"folder {path}", arguments=arguments
    )


def make_chat(worktree=None, agent="claude", **options) -> Chat:
    made = controls.create_chat(
        Requester(make_user()), (worktree or make_worktree()).id, agent, options
    )
    return Chat.objects.get(id=made["id"])


def send(chat, text="Hello", op_id=None) -> Message:
    sent = messages.send_message(Requester(chat.creator, op_id), chat.id, text)
    return Message.objects.get(id=sent["id"])


def make_starting(chat, worker=None) -> Claim:
    controls.start_chat(Requester(chat.creator), chat.id)
    worker = worker or make_worker(chat.worktree.repository.host)
    claim = leases.reserve(chat.id, worker.id, "boot").claim
    leases.go_live(claim, NO_SUCH_PID, 1.0)
    return claim


def make_ready(chat, worker=None) -> Claim:
    """If a message is due, it is `sending` when this returns."""
    claim = make_starting(chat, worker)
    if hear(claim, events.Ready()).options:
        hear(claim)
    return claim


def hear(claim, *news) -> Orders:
    """Store what a ready provider said, and take its orders."""
    return repeatable_sync(claim, news, Situation(ready=True, gate_open=True))()


def begin_turn(claim, text="Hello") -> Message:
    """Send a message to a ready, idle provider, which takes it and starts to work."""
    message = send(Chat.objects.get(id=claim.chat_id), text)
    hear(claim)
    hear(claim, events.Acknowledged(str(message.id)), events.TurnStarted())
    message.refresh_from_db()
    return message
