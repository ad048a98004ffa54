"""OpenCode's own web page, to measure ours beside."""

import socket
import subprocess
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from pathlib import Path

import httpx

from sessions_app.processes.process_tree import end_tree
from tests.support.providers.agents import OPENCODE_PROGRAM, opencode_environment

MARK = "BENCH_OPENCODE_PAGE"


class OpenCodeServer:
    """`opencode serve` in a repository. A later start uses the same port and the same data."""

    def __init__(self, folder: Path, model, repository: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.new_session_url = f"{self.url}/{_encoded(str(repository))}/session"
        self._environment = opencode_environment(folder / "opencode", model.url)
        self._repository = repository

    def start(self) -> None:
        self.process = subprocess.Popen(
            [OPENCODE_PROGRAM, "serve", "--port", str(self._port)],
            env=self._environment | {"SHELL": "/bin/bash", MARK: "1"},
            cwd=self._repository,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert any(b"listening" in line for line in self.process.stdout), "OpenCode has ended."

    def stop(self) -> None:
        end_tree(MARK)
        self.process.communicate()

    def post(self, route: str, **body) -> dict:
        answer = httpx.post(self.url + route, json=body, trust_env=False, timeout=90)
        return answer.raise_for_status().json()

    def url_of(self, session: str) -> str:
        return f"{self.url}/server/{_encoded(self.url)}/session/{session}"


@contextmanager
def opencode_page(folder: Path, site, browser):
    """A tab on an empty session in the site's repository."""
    server = OpenCodeServer(folder, site.model, site.repository)
    server.start()
    try:
        page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        page.goto(server.url_of(server.post("/session")["id"]))
        page.get_by_role("textbox", name="Prompt").wait_for()
        yield page
        page.close()
    finally:
        server.stop()


def _encoded(text: str) -> str:
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")
