import itertools

import pytest

from tests.support.browser import Shell, chromium
from tests.support.model_script import echo
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import make_repository
from tests.support.scripted_model import ScriptedModel


# Not for the session: while Playwright runs, its event loop would upset other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


class Site:
    """A running product with one repository. Its model plays `parts[prompt]`, or else echoes."""

    def __init__(self, product, model, repository):
        self.product, self.model, self.repository = product, model, repository
        self.parts = {}
        self._names = (f"tree-{number}" for number in itertools.count(1))
        model.script = lambda request: self.parts.get(request.last_user_text, echo)(request)
        self.repository_id = self.post("/repos", path=str(repository))["id"]

    def get(self, path):
        return self.product.api.get(path).raise_for_status().json()

    def post(self, route, **body):
        return self.product.api.post(route, json=body).raise_for_status().json()

    def new_chat(self, title=None, **options):
        """A chat in a worktree of its own. Returns its id."""
        tree = self.post(f"/repos/{self.repository_id}/worktrees", name=next(self._names))
        chat = self.post("/chats", worktree=tree["id"], agent="claude", **options)["id"]
        if title:
            self.product.api.patch(f"/chats/{chat}", json={"title": title}).raise_for_status()
        return chat

    def folder_of(self, chat):
        worktrees = self.get(f"/repos/{self.repository_id}")["worktrees"]
        tree = self.get(f"/chats/{chat}")["worktree"]
        return type(self.repository)(next(w["path"] for w in worktrees if w["id"] == tree))

    def texts(self, chat):
        return [message["text"] for message in self.get(f"/chats/{chat}/messages")["messages"]]

    def converse(self, chat, text):
        """Send over the API, and wait for the turn to end."""
        message = self.post(f"/chats/{chat}/messages", text=text)["id"]
        wait_until(lambda: self.get(f"/messages/{message}")["state"] == "delivered", "delivery")
        wait_until(lambda: self.get(f"/chats/{chat}")["status"] != "working", "the turn's end")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ScriptedModel() as model:
        settings = claude_settings(folder, model) | {"ORCA_MAX_IDLE_PROVIDERS": "3"}
        with Product(folder, settings) as product:
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


@pytest.fixture
def open_shell(browser, site):
    """Opens a fresh browser profile on a chat, or on the first page."""
    shells = []

    def open_(chat=None, prepare=None, **options):
        link = site.product.link + (f"&next=/chats/{chat}" if chat else "")
        shells.append(Shell.open(browser, link, prepare, **options))
        return shells[-1]

    yield open_
    for shell in shells:
        shell.close()


@pytest.fixture
def shell(site, open_shell):
    """A tab on a new chat."""
    return open_shell(site.new_chat())
