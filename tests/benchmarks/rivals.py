"""Orca and OpenCode's web page behind the same few methods, so that one script measures both.

Each is made in an empty folder. `start` opens the page as soon as the server prints its address.
"""

import re
import time
from pathlib import Path

import psutil

from tests.benchmarks.opencode_page import OpenCodeServer
from tests.benchmarks.product_in_browser import real_settings
from tests.support.product import Product
from tests.support.repositories import make_repository
from tests.support.site import Site


class Orca(Product):
    def __init__(self, folder: Path, model, page) -> None:
        self._model, self.page = model, page
        self._repository = make_repository(folder / "shop")
        arguments = ["--no-browser", str(self._repository)]
        settings = real_settings(folder, model)
        super().__init__(folder, settings, arguments=arguments, first_start=True)
        self._site = None

    def launch(self) -> None:
        super().launch()
        while not (link := re.search(r"(http\S+token=\S+)\n", self.output)):
            assert self.process.poll() is None, self.output
            time.sleep(0.005)
        self.page.goto(link[1], wait_until="commit")

    def new_chat(self, title: str) -> str:
        if not self._site:
            script = self._model.script
            self._site = Site(self, self._model, self._repository)
            self._model.script = script
        return self._site.new_chat(title)

    def converse(self, chat: str, text: str) -> None:
        self._site.converse(chat, text)

    def url_of(self, chat: str) -> str:
        return f"{self.url}/chats/{chat}"

    def agents(self) -> list[psutil.Process]:
        worker = psutil.Process(self.pids().worker)
        return [each for each in worker.children(recursive=True) if "claude" in each.name()]


class OpenCode(OpenCodeServer):
    def __init__(self, folder: Path, model, page) -> None:
        super().__init__(folder, model, make_repository(folder / "shop"))
        self.page = page

    def __enter__(self) -> "OpenCode":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        super().start()
        self.page.goto(self.new_session_url, wait_until="commit")

    def new_chat(self, title: str) -> str:
        return self.post("/session", title=title)["id"]

    def converse(self, chat: str, text: str) -> None:
        self.post(f"/session/{chat}/message", parts=[{"type": "text", "text": text}])

    def agents(self) -> list[psutil.Process]:
        """Its agent is part of its server, so any child would be one too many."""
        return psutil.Process(self.process.pid).children(recursive=True)
