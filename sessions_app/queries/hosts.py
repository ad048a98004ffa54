"""Asking a host about its files. The web process never reads them itself."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints
from uuid import UUID

import celery.exceptions
import kombu.exceptions
import redis.exceptions
from celery import current_app, shared_task
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from orca_web.platform.outages import DATABASE_OUTAGES
from orca_web.platform.text import redact, secrets_in, storable
from sessions_app.git.errors import GitError
from sessions_app.models import Host, Worker
from sessions_app.notifications import queue_of
from sessions_app.rules.refusals import BadInput, Forbidden, Unavailable

PATIENCE = 10  # seconds

P = ParamSpec("P")
T = TypeVar("T")


def find_host(name_or_id: str | None, among: QuerySet[Host] | None = None) -> Host:
    hosts = list(Host.objects.all() if among is None else among)
    if name_or_id:
        found = [host for host in hosts if name_or_id in (host.name, str(host.id))]
    else:
        found = [host for host in hosts if host.id == settings.ORCA.data.host_id()] or hosts
    if len(found) == 1:
        return found[0]
    if not hosts and Host.objects.exists():
        raise Forbidden(_("You operate no repository. Staff can make you a member of one."))
    if not hosts:
        raise Unavailable("host_unreachable", _("No worker has started yet. Try again shortly."))
    # Two of one name can be told apart only by id.
    names = ", ".join(
        sorted(str(host.id) if name_or_id == host.name else host.name for host in hosts)
    )
    raise BadInput("unknown_host", _("Name one of these hosts: %(names)s.") % {"names": names})


def require_worker(host: Host) -> None:
    if not Worker.objects.serving().filter(host=host).exists():
        raise _unreachable(host)


class HostCall(Generic[P, T]):
    """Decorates a function that is to run on a host, as a Celery task. `ask` runs it there.

    Its arguments must fit in JSON. It must be quick, since wakes share its pool of threads.
    """

    def __init__(self, function: Callable[P, T]) -> None:
        self._function = function

        # The caller gets what a task throws, and reports the outage as it would its own.
        @shared_task(name=function.__name__, ignore_result=False, throws=DATABASE_OUTAGES)
        def answer(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
            try:
                with closing(connection):
                    return {"answer": json.dumps(function(*args, **kwargs), default=vars)}
            except GitError as error:
                code, message = error.code, error.message
            except OSError as error:
                code, message = "file_error", str(error)
            message = storable(redact(message, secrets_in(os.environ)))
            return {"refusal": {"code": code, "message": message}}

    def ask(self, host: Host, /, *args: P.args, **kwargs: P.kwargs) -> T:
        require_worker(host)
        give_back_connection()
        try:
            reply = _call(host.id, self._function.__name__, args, kwargs)
        except (
            celery.exceptions.TimeoutError,
            celery.exceptions.TaskRevokedError,
            kombu.exceptions.OperationalError,
            redis.exceptions.RedisError,
            RuntimeError,  # how Celery gives up on a Redis that went away in mid-call
        ) as error:
            raise _unreachable(host) from error
        if "refusal" in reply:
            raise BadInput(**reply["refusal"])
        return self._parse(json.loads(reply["answer"]))

    @cached_property
    def _parse(self) -> Callable[[object], T]:
        from pydantic import TypeAdapter  # late, since it would cost a worker 15 MB

        return TypeAdapter(get_type_hints(self._function)["return"]).validate_python


def _call(host_id: UUID, task: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    backend: Any = current_app.backend
    try:
        backend.client.ping()  # Celery would take 20 s to admit that Redis is down
        call = current_app.send_task(task, args, kwargs, queue=queue_of(host_id), expires=PATIENCE)
        # A host job may ask too. Celery would forbid that, but a job holds no thread of its pool.
        return call.get(timeout=PATIENCE, disable_sync_subtasks=False)
    finally:
        # Celery would keep this subscription, and its connection, for each of our threads.
        backend.result_consumer.stop()


def _unreachable(host: Host) -> Unavailable:
    message = _("The worker on %(host)s is not answering. Nothing was changed; try again.")
    return Unavailable("host_unreachable", message % {"host": host.name})
