"""HTTP under daphne, with each request run whole on one thread of a pool.

Django's own handler starts a thread for each request, which must open the database afresh. And
if a slow request's client leaves, daphne cancels its clean-up, which leaks a pooled connection.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import IO, Any

from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponse

THREADS = 256  # made as needed; a request may spend a minute waiting for git


class PooledHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(THREADS, "request")

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(self._threads, self._answer, scope, body)
        await self.send_response(response, send)

    def _answer(self, scope: Any, body: IO[bytes]) -> HttpResponse:
        with body:
            signals.request_started.send(sender=type(self), scope=scope)
            request, refusal = self.create_request(scope, body)
            with closing(refusal or self.get_response(request)) as response:  # type: ignore[arg-type]
                # Our only streams are small static files, which the loop must not read.
                whole = HttpResponse(b"".join(response), status=response.status_code)
        whole.headers, whole.cookies = response.headers, response.cookies
        return whole
