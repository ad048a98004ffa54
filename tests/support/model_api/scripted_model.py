"""A model on loopback that says what a test's script tells it to, for real agents to call."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from tests.support.model_api import anthropic_api, completions_api, responses_api
from tests.support.model_api.model_script import Block, HttpError, Pause, Request, Script, echo

POLL_SECONDS = 0.02
OPENAI_APIS = {"/v1/responses": responses_api, "/v1/chat/completions": completions_api}


class ScriptedModel(ThreadingHTTPServer):
    """Serves inside a `with` block. `script` may be replaced at any time."""

    request_queue_size = 128  # many agents may call at once

    def __init__(self, script: Script = echo) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.requests: list[Request] = []
        self.closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a stopped agent hangs up in mid-stream
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length:  # the agent was stopped in mid-request
            return
        body, path = json.loads(sent), urlsplit(self.path).path
        self._api = OPENAI_APIS.get(path, anthropic_api)
        side_answer = self._api.side_answer(path, body)
        if side_answer is None:
            self._play(self._api.read_request(body))
        elif isinstance(side_answer, HttpError):
            self._refuse(side_answer)
        else:
            self._send_json(200, side_answer, {})

    def _play(self, request: Request) -> None:
        if not (reply := self._api.aside(request)):
            self.server.requests.append(request)
            reply = self.server.script(request)
        if isinstance(reply, HttpError):
            self._refuse(reply)
            return
        self._send_head(200, {"Content-Type": "text/event-stream"})
        for part in self._api.stream(request, [reply] if isinstance(reply, Block) else reply):
            if isinstance(part, Pause):
                self._hold(part)
            else:
                self.wfile.write(part)

    def _hold(self, pause: Pause) -> None:
        pause.reached.set()
        while not (pause.released.wait(POLL_SECONDS) or self.server.closed.is_set()):
            pass

    def _refuse(self, error: HttpError) -> None:
        self._send_json(error.status, self._api.error_body(error), error.headers)

    def _send_json(self, status: int, body: dict[str, Any], headers: dict[str, str]) -> None:
        self._send_head(status, {"Content-Type": "application/json", **headers})
        self.wfile.write(json.dumps(body).encode())

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
