"""A scripted model that wants a subscription's token, and the server that renews such tokens.

Claude knows the token server by name, so this is also the proxy that Claude is given. It answers
every tunnel itself, and connects nowhere. As with the real one, a refresh token is good once.
"""

import json
import ssl
import subprocess
import threading
import time
import uuid
from pathlib import Path

from tests.support.model_api.model_script import HttpError
from tests.support.model_api.scripted_model import ScriptedModel, _Handler

TOKEN_HOST = "platform.claude.com"
SCOPES = ["user:inference", "user:profile"]
HOUR = 3600


class Subscription(ScriptedModel):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.RequestHandlerClass = _Guarded
        self.access = self.refresh = ""
        self.renewals = self.reuses = 0
        self.lock = threading.Lock()
        certificate, key = folder / "token-server.pem", folder / "token-server.key"
        making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
        naming = ["-addext", f"subjectAltName=DNS:{TOKEN_HOST}"]
        files = ["-keyout", key, "-out", certificate]
        subprocess.run([*making.split(), *naming, *files], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.variables = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }

    def issue(self) -> None:
        self.access, self.refresh = (f"made-up-{k}-{uuid.uuid4()}" for k in ("access", "refresh"))

    def sign_in(self, credentials: Path) -> None:
        self.issue()
        self._store(credentials, self.access, time.time() + HOUR)

    def expire(self, credentials: Path) -> None:
        expired, self.access = self.access, ""
        self._store(credentials, expired, time.time() - 1)

    def _store(self, credentials: Path, access: str, until: float) -> None:
        login = {"accessToken": access, "refreshToken": self.refresh, "scopes": SCOPES}
        login |= {"expiresAt": int(until * 1000), "subscriptionType": "max"}
        credentials.parent.mkdir(parents=True, exist_ok=True)
        credentials.write_text(json.dumps({"claudeAiOauth": login}))


class _Guarded(_Handler):
    server: Subscription

    def do_CONNECT(self) -> None:
        if self.path != f"{TOKEN_HOST}:443":
            self._send_head(403, {})
            return
        self._send_head(200, {})
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Tokens(tunnel, self.client_address, self.server)

    def _play(self, request) -> None:
        if self.headers["Authorization"] == f"Bearer {self.server.access}":
            super()._play(request)
        else:
            self._refuse(HttpError(401, "OAuth token has expired."))


class _Tokens(_Handler):
    server: Subscription

    def do_POST(self) -> None:
        server, asked = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        with server.lock:
            if json.loads(asked).get("refresh_token") == server.refresh:
                server.issue()
                server.renewals += 1
                status, body = 200, {"access_token": server.access, "refresh_token": server.refresh}
                body |= {"expires_in": HOUR, "scope": " ".join(SCOPES)}
            else:
                server.access = server.refresh = ""  # which signs the user out everywhere
                server.reuses += 1
                status, body = 400, {"error": "invalid_grant"}
        self._send_json(status, body, {"Content-Length": str(len(json.dumps(body)))})
