import asyncio
import threading

import pytest
from django.core import signals
from django.http import HttpResponse

from orca_web.platform.handler import PooledHandler


async def test_a_request_is_cleaned_up_even_if_daphne_has_given_up_on_it(transactional_db):
    begun, may_end, finished = threading.Event(), threading.Event(), threading.Event()

    def slow(request):
        begun.set()
        may_end.wait()
        return HttpResponse()

    def note(**_):
        finished.set()

    async def receive():
        return {"type": "http.request"}

    handler = PooledHandler()
    handler.get_response = slow
    signals.request_finished.connect(note)  # at which Django gives back its connection
    scope = {"type": "http", "method": "GET", "path": "/", "headers": []}
    request = asyncio.create_task(handler(scope, receive, None))
    await asyncio.to_thread(begun.wait)
    request.cancel()
    with pytest.raises(asyncio.CancelledError):
        await request
    may_end.set()
    assert await asyncio.to_thread(finished.wait, 60)
