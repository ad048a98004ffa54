"""A stand-in for GitHub on loopback, for the real `gh`.

GraphQL is validated and executed against GitHub's published schema, so a query that GitHub would
refuse fails here too. The repositories are real bare ones, which git reaches through a stand-in
for ssh.
"""

import json
import os
import re
import shlex
import shutil
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from graphql import build_client_schema, graphql_sync

from tests.support.github.project import HOST, Project
from tests.support.repositories import git, write_script

SCHEMA = Path(__file__).parents[3] / ".ci/github/node_modules/@octokit/graphql-schema/schema.json"
GH = os.environ.get("TEST_GH") or shutil.which("gh")
TOKEN = "dummy-token"


@cache
def schema():
    described = json.loads(SCHEMA.read_text())
    return build_client_schema(described.get("data", described), assume_valid=True)


class GitHub:
    def __init__(self, folder):
        assert GH, "gh is missing. `make test` installs it."
        self.folder = Path(folder)
        self.project = Project(self.folder)
        self.requests = []  # each is the name of a GraphQL operation, or a path
        self.remaining, self.reset = 5000, int(time.time()) + 1800
        self.faults = {}  # by request: the status, headers and body that it gets
        self.lost_answers = set()  # requests that take effect once more, and then get a 502
        self.lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.bin = self._write_gh().parent

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def host(self, repository):
        """Makes the project its `origin`, and pushes `main`."""
        ssh = write_script(self.folder / "ssh", f'cd {shlex.quote(str(self.folder))}; eval "$2"')
        git(repository, "config", "core.sshCommand", shlex.quote(str(ssh)))
        git(repository, "config", "ssh.variant", "simple")
        git(repository, "remote", "add", "origin", f"git@{HOST}:{self.project.full_name}.git")
        git(repository, "push", "--set-upstream", "origin", "main")

    def _write_gh(self):
        """The real one, with none of the user's settings and no way past this server."""
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        variables = {
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], proxy),
            **dict.fromkeys(["HOME", "GH_CONFIG_DIR"], self.folder / "home"),
            "PATH": os.pathsep.join([str(Path(shutil.which("git")).parent), os.defpath]),
            "GH_HOST": HOST,
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": 1,
            "DO_NOT_TRACK": 1,
        }
        command = shlex.join(["env", "-i", *(f"{n}={v}" for n, v in variables.items()), GH])
        return write_script(self.folder / "bin" / "gh", f'exec {command} "$@"')

    def answer(self, path, body):
        asked = json.loads(body) if path == "/graphql" else {}
        name = re.search(r"(?:query|mutation) (\w+)", asked["query"])[1] if asked else path
        self.requests.append(name)
        if name in self.faults:
            return self.faults[name]
        if not self.remaining:
            words = "API rate limit exceeded for user ID 1."
            errors = {"errors": [{"type": "RATE_LIMITED", "message": words}]}
            return (200, {}, errors) if asked else (403, {}, {"message": words})
        answer = (200, {}, self._execute(asked)) if asked else self.project.rest(path)
        if name in self.lost_answers:
            self.lost_answers.remove(name)
            return 502, {}, {"message": "Server Error"}
        return answer

    def _execute(self, asked):
        how = {"root_value": self.project.root(), "variable_values": asked.get("variables")}
        return graphql_sync(schema(), asked["query"], **how).formatted


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server.github, urlsplit(self.path)
        body = self._read_body()
        if url.hostname == f"api.{HOST}" and self.headers["Authorization"] != f"token {TOKEN}":
            status, headers, answer = 401, {}, {"message": "Bad credentials"}
        else:
            with github.lock:
                status, headers, answer = github.answer(url.path, body)
        is_text = isinstance(answer, str)
        content = (answer if is_text else json.dumps(answer)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "text/plain" if is_text else "application/json; charset=utf-8",
            "Content-Length": len(content),
            "X-RateLimit-Limit": 5000,
            "X-RateLimit-Remaining": github.remaining,
            "X-RateLimit-Reset": github.reset,
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
