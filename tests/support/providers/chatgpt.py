"""A stand-in for ChatGPT's sign-in, in front of a scripted model. Its tokens are made up.

Like the real one, it takes each refresh token once, and ends the sign-in if one comes again.
"""

import json
import threading
import time
from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen
from uuid import uuid4

ACCOUNT = "account-of-the-test"


def _token():
    claims = {
        "jti": uuid4().hex,
        "exp": int(time.time()) + 86_400,
        "email": "user@example.test",
        "https://api.openai.com/auth": {
            "chatgpt_account_id": ACCOUNT,
            "chatgpt_user_id": "user-of-the-test",
            "chatgpt_plan_type": "plus",
        },
    }
    parts = [b'{"alg":"none"}', json.dumps(claims).encode(), b"unsigned"]
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class ChatGpt(ThreadingHTTPServer):
    def __init__(self, model_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.model_url = f"http://127.0.0.1:{self.server_port}", model_url
        self.lock = threading.Lock()
        self.access_token = self.refresh_token = None
        self.refreshes = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def sign_in(self, codex_home):
        """As `codex login` does."""
        tokens = self.issue() | {"account_id": ACCOUNT}
        stored = {"auth_mode": "chatgpt", "tokens": tokens}
        stored["last_refresh"] = datetime.now(UTC).isoformat()
        (codex_home / "auth.json").write_text(json.dumps(stored))

    def issue(self):
        self.access_token, self.refresh_token = _token(), f"refresh-{uuid4().hex}"
        tokens = {"access_token": self.access_token, "refresh_token": self.refresh_token}
        return tokens | {"id_token": _token()}

    def expire(self):
        self.access_token = None

    def sign_out(self):
        self.access_token = self.refresh_token = None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def do_GET(self):
        if not self.path.endswith("/accounts/check"):
            self._answer(404, {})
        elif self._is_signed_in():
            origin = self.server.url.replace("http", "https")  # Codex insists, and never uses it
            free = {"workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"}
            self._answer(200, {"accounts": [{"id": ACCOUNT, **free}]})

    def do_POST(self):
        server, sent = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/oauth/token":
            self._refresh(sent.decode())
        elif self.path != "/v1/responses":
            self._answer(404, {})
        elif self._is_signed_in():
            with urlopen(Request(server.model_url + self.path, sent)) as stream:
                self._send(200, "text/event-stream", stream.read())

    def _is_signed_in(self):
        if not (known := self.headers["Authorization"] == f"Bearer {self.server.access_token}"):
            self._answer(401, {"error": {"code": "token_expired", "message": "It has expired."}})
        return known

    def _refresh(self, sent):
        server = self.server
        with server.lock:
            if server.refresh_token and server.refresh_token in sent:
                server.refreshes += 1
                self._answer(200, server.issue())
            else:
                server.sign_out()
                self._answer(401, {"error": {"code": "refresh_token_reused"}})

    def _answer(self, status, body):
        self._send(status, "application/json", json.dumps(body).encode())

    def _send(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)
