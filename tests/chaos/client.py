"""An API client on a bad line: it loses answers, and repeats itself."""

import asyncio
import time
import uuid
from contextlib import suppress
from random import Random

import httpx

from tests.chaos.grounds import Ground
from tests.chaos.record import Record

PATIENCE = 180  # seconds; longer than any fault


class Client:
    def __init__(self, product: Ground, record: Record) -> None:
        self._record = record
        self.http = httpx.AsyncClient(
            base_url=product.api.base_url,
            headers=product.api.headers,
            timeout=30,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            verify=product.tls or True,
            trust_env=False,
        )

    async def get(self, path: str, **query: int) -> dict:
        response = await self._insist("GET", path, params=query)
        return response.raise_for_status().json()

    async def patch(self, path: str, **fields: object) -> None:
        body = {"op_id": str(uuid.uuid4()), **fields}
        (await self._insist("PATCH", path, json=body)).raise_for_status()

    async def post(self, path: str, dice: Random, **fields: object) -> dict:
        """One operation, however many requests it takes. A refusal is an answer too."""
        body = {"op_id": str(uuid.uuid4()), **fields}
        habit = dice.choice(["plain"] * 7 + ["hangs up", "at once", "afterwards"])
        if habit == "hangs up":
            with suppress(httpx.TransportError):
                await self.http.post(path, json=body, timeout=dice.uniform(0.002, 0.05))
        copies = 3 if habit == "at once" else 1
        asking = (self._insist("POST", path, json=body) for _ in range(copies))
        responses = await asyncio.gather(*asking)
        if habit == "afterwards":
            await asyncio.sleep(dice.uniform(0, 0.5))
            responses.append(await self._insist("POST", path, json=body))
        self._record.repeats += len(responses) - 1 + (habit == "hangs up")
        answers = [response.json() for response in responses]
        # A refusal changed nothing and is not recorded, so only an acceptance binds a repeat.
        accepted = [response.json() for response in responses if response.is_success]
        binding = accepted + answers[copies:] if accepted else []
        if any(answer != accepted[0] for answer in binding):
            self._record.unequal_answers.append(f"{path}: {answers}")
        return (accepted or answers)[0]

    async def _insist(self, method: str, path: str, **options: object) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                response = await self.http.request(method, path, **options)
                if not response.is_server_error:
                    return response
            self._record.repeats += method == "POST"
            await asyncio.sleep(0.3)
        raise TimeoutError(f"{method} {path} got no answer in {PATIENCE} s.")
