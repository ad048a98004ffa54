from contextlib import suppress
from http import HTTPStatus

import redis
from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from orca_web.platform import disk
from sessions_app.access import Need, requires
from sessions_app.models import Worker


@requires(Need.NO_ROLE)
def health(request: HttpRequest) -> JsonResponse:
    up = {"database": False, "redis": False, "worker": False}
    with suppress(DatabaseError):
        up |= {"worker": Worker.objects.serving().exists(), "database": True}
    with (
        suppress(redis.RedisError),
        redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2, retry=None) as server,
    ):
        up["redis"] = bool(server.ping())
    down = [part for part, answers in up.items() if not answers]
    message = f"Not answering: {', '.join(down)}." if down else ""
    if disk.is_full() or disk.has_refused_lately():
        up["database"], message = False, "The database's disk is full."
    if message:
        refusal = {"code": "unhealthy", "message": message}
        return JsonResponse({**refusal, **up}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    return JsonResponse(up)
