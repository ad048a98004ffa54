"""The terminal commands' side of the HTTP API."""

import json
import re
import sys
import time
from argparse import Namespace
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from orca_web.cli.address import published_address
from orca_web.cli.errors import CommandFailed, one_line
from orca_web.platform.config import Config
from sessions_app.rules.refusals import STILL_RUNNING

ANSWER_WITHIN = 75  # seconds; the server itself waits up to a minute for a checkout
OUTAGE_BORNE = 20
PAGE = 500
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Client:
    def __init__(self, config: Config) -> None:
        if config.url and not config.token:
            raise CommandFailed(
                "ORCA_URL is set, so set ORCA_TOKEN too, to the sign-in link's token."
            )
        self._origin = config.url or published_address(config.data)
        if not self._origin:
            raise CommandFailed(
                f"No Orca is running on {config.data.path}. Start one with `orca-web serve`, "
                "or name another with ORCA_URL and ORCA_TOKEN.",
                "not_running",
            )
        self._token = config.token if config.url else config.data.terminal_token()
        self._public = config.url or config.public_url or self._origin
        self._has_answered = False

    def get(self, route: str) -> Any:
        return self._call("GET", route, None)

    def post(self, route: str, **fields: object) -> Any:
        return self._call("POST", route, _change(fields))

    def patch(self, route: str, **fields: object) -> Any:
        return self._call("PATCH", route, _change(fields))

    def link(self, chat_id: str) -> str:
        return self.page(f"/chats/{chat_id}")

    def page(self, path: str) -> str:
        return self._public + path

    def chats(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while True:
            page = self.get(f"/chats?limit={PAGE}&offset={len(found)}")["chats"]
            found += page
            if len(page) < PAGE:
                return found

    def find_chat(self, typed: str) -> str:
        start = urlsplit(typed.strip()).path.rstrip("/").rpartition("/")[2].lower()
        found = [chat["id"] for chat in self.chats() if start and chat["id"].startswith(start)]
        if len(found) != 1:
            how_many = "More than one chat's" if found else "No chat's"
            raise CommandFailed(
                f"{how_many} id begins with “{typed}”. See `orca-web ls`.", "not_found"
            )
        return str(found[0])

    def _call(self, method: str, route: str, body: str | None) -> Any:
        """Repeats itself through a restart of the server; the `op_id` makes that safe."""
        give_up_at = None
        while True:
            try:
                status, answer = self._request(method, route, body)
            except (OSError, HTTPException, ValueError) as error:
                give_up_at = give_up_at or time.monotonic() + OUTAGE_BORNE * self._has_answered
                if time.monotonic() >= give_up_at:
                    words = f"Orca does not answer at {self._origin}: {one_line(error)}."
                    raise CommandFailed(words, "unreachable") from None
                time.sleep(0.5)
                continue
            self._has_answered = True
            if status < HTTPStatus.MULTIPLE_CHOICES:
                return answer
            if answer.get("code") not in STILL_RUNNING:
                raise CommandFailed(
                    plain(str(answer.get("message", status))), answer.get("code", "")
                )

    def _request(self, method: str, route: str, body: str | None) -> tuple[int, Any]:
        # Not urllib, which would send the token through the user's proxy.
        url = urlsplit(self._origin)
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with closing(kind(url.netloc, timeout=ANSWER_WITHIN)) as connection:
            connection.request(method, f"/api/v1{route}", body, headers)
            response = connection.getresponse()
            return response.status, json.load(response)


def _change(fields: dict[str, object]) -> str:
    given = {name: value for name, value in fields.items() if value is not None}
    return json.dumps({"op_id": str(uuid4()), **given})


def message_text(arguments: Namespace) -> str:
    if arguments.text == ["-"]:
        text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    else:
        text = " ".join(arguments.text)
    if not text.strip():
        raise CommandFailed("The message is empty.", "message_empty")
    return text


def plain(text: str) -> str:
    """An agent's words must not be able to work the terminal."""
    return CONTROLS.sub("", text)


def report(arguments: Namespace, value: object, words: str) -> None:
    print(json.dumps(value) if arguments.json else plain(words))


def is_healthy(authority: str) -> bool:
    try:
        with closing(HTTPConnection(authority, timeout=3)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False
