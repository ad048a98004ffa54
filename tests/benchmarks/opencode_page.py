"""OpenCode's own web page, to measure ours beside."""

import socket
import subprocess
from base64 import urlsafe_b64encode
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from sessions_app.processes.process_tree import end_tree
from tests.support.product import wait_until
from tests.support.providers.agents import OPENCODE_PROGRAM, opencode_environment

MARK = "BENCH_OPENCODE_PAGE"


@contextmanager
def opencode_page(folder: Path, site, browser):
    """A tab on an empty session in the site's repository."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = opencode_environment(folder / "opencode", site.model.url)
    server = subprocess.Popen(
        [OPENCODE_PROGRAM, "serve", "--port", str(port)],
        env=environment | {"SHELL": "/bin/bash", MARK: "1"},
        cwd=site.repository,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def new_session():
        with suppress(httpx.TransportError):
            return httpx.post(f"{url}/session", json={}, trust_env=False).json()["id"]

    try:
        session = wait_until(new_session, "OpenCode's server")
        page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        page.goto(f"{url}/server/{_encoded(url)}/session/{session}")
        page.get_by_role("textbox", name="Prompt").wait_for()
        yield page
        page.close()
    finally:
        end_tree(MARK)
        server.wait()


def _encoded(text: str) -> str:
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")
