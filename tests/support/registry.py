"""A stand-in for PyPI and npm on loopback. Each has one package, which is built here.

with Registry() as registry:
    environment |= registry.environment     # or name it in `allowed_domains`: registry.domain
    ...  # pip install tiny-greeting; python -c "import tiny_greeting as t; print(t.greet())"
    ...  # npm install tiny-greeting; node -p "require('tiny-greeting').greet()"
"""

import base64
import hashlib
import io
import json
import ssl
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PACKAGE, VERSION, GREETING = "tiny-greeting", "1.0.0", "Hello from the registry"
WHEEL = f"tiny_greeting-{VERSION}-py3-none-any.whl"


def _wheel() -> bytes:
    about = f"tiny_greeting-{VERSION}.dist-info"
    files = {
        "tiny_greeting.py": f"def greet():\n    return {GREETING!r}\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: {VERSION}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def _tarball() -> bytes:
    files = {
        "package.json": json.dumps({"name": PACKAGE, "version": VERSION}),
        "index.js": f"exports.greet = () => {GREETING!r};\n",
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class Registry(ThreadingHTTPServer):
    """It also echoes what is posted to it, and so serves as any web server."""

    request_queue_size = 128

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.domain, self.url = f"localhost:{self.port}", f"{self.scheme}://127.0.0.1:{self.port}"
        self.wheel, self.tarball = _wheel(), _tarball()
        self.requests: list[tuple[str, dict[str, str]]] = []  # each one's path and headers

    @property
    def environment(self) -> dict[str, str]:
        """The settings of a user whose index this is."""
        return {"PIP_INDEX_URL": f"{self.url}/simple", "npm_config_registry": f"{self.url}/npm/"}

    @property
    def paths(self) -> list[str]:
        return [path for path, _headers in self.requests]

    def __enter__(self) -> "Registry":
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        pass  # a test may cut a connection

    def pages(self, host: str) -> dict[str, tuple[str, bytes]]:
        tarball = f"/npm/{PACKAGE}/-/{PACKAGE}-{VERSION}.tgz"
        digest = base64.b64encode(hashlib.sha512(self.tarball).digest()).decode()
        where = {"tarball": f"{self.scheme}://{host}{tarball}", "integrity": f"sha512-{digest}"}
        versions = {VERSION: {"name": PACKAGE, "version": VERSION, "dist": where}}
        about = {"name": PACKAGE, "dist-tags": {"latest": VERSION}, "versions": versions}
        link = f'<!DOCTYPE html><a href="/files/{WHEEL}">{WHEEL}</a>'
        return {
            "/": ("text/plain", GREETING.encode()),
            f"/simple/{PACKAGE}/": ("text/html", link.encode()),
            f"/files/{WHEEL}": ("application/octet-stream", self.wheel),
            f"/npm/{PACKAGE}": ("application/json", json.dumps(about).encode()),
            tarball: ("application/octet-stream", self.tarball),
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Registry

    def do_GET(self) -> None:
        page = self.server.pages(self.headers["Host"]).get(self.path)
        self._answer(200 if page else 404, *(page or ("application/json", b"{}")))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._answer(200 if self.path == "/" else 404, "application/octet-stream", body)

    def _answer(self, status: int, kind: str, body: bytes) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
