"""Asking a host about its files. The web process never reads them itself."""

from typing import Any
from uuid import UUID

import celery.exceptions
import kombu.exceptions
import redis.exceptions
from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from orca_web.celery import app
from orca_web.waiting import give_back_connection
from sessions_app.bells import queue_of
from sessions_app.models import Host, Worker
from sessions_app.rules.refusals import BadInput, Forbidden, Unavailable

PATIENCE = 10  # seconds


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


def ask_host(host: Host, task: str, *arguments: object) -> Any:
    require_worker(host)
    give_back_connection()
    try:
        reply = _call(host.id, task, arguments)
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
    return reply["answer"]


def _call(host_id: UUID, task: str, arguments: tuple[object, ...]) -> Any:
    backend: Any = app.backend
    try:
        backend.client.ping()  # Celery would take 20 s to admit that Redis is down
        call = app.send_task(task, arguments, queue=queue_of(host_id), expires=PATIENCE)
        return call.get(timeout=PATIENCE)
    finally:
        # Celery would keep this subscription, and its connection, for each of our threads.
        backend.result_consumer.stop()


def _unreachable(host: Host) -> Unavailable:
    message = _("The worker on %(host)s is not answering. Nothing was changed; try again.")
    return Unavailable("host_unreachable", message % {"host": host.name})
