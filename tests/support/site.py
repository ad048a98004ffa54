import itertools

from tests.support.model_api.model_script import echo
from tests.support.product import wait_until


class Site:
    """A running product with one repository. Its model plays `parts[prompt]`, or else echoes."""

    def __init__(self, product, model, repository, **how):
        self.product, self.model, self.repository = product, model, repository
        self.parts = {}
        self._names = (f"tree-{number}" for number in itertools.count(1))
        model.script = lambda request: self.parts.get(request.last_user_text, echo)(request)
        self.repository_id = self.post("/repos", path=str(repository), **how)["id"]

    def get(self, path):
        return self.product.api.get(path).raise_for_status().json()

    def post(self, route, **body):
        response = self.product.api.post(route, json=body)
        assert response.is_success, response.text
        return response.json()

    def new_chat(self, title=None, agent="claude", **options):
        """A chat in a worktree of its own. Returns its id."""
        tree = self.post(f"/repos/{self.repository_id}/worktrees", name=next(self._names))
        chat = self.post("/chats", worktree=tree["id"], agent=agent, **options)["id"]
        if title:
            self.product.api.patch(f"/chats/{chat}", json={"title": title}).raise_for_status()
        return chat

    def folder_of(self, chat):
        worktrees = self.get(f"/repos/{self.repository_id}")["worktrees"]
        tree = self.get(f"/chats/{chat}")["worktree"]
        return type(self.repository)(next(w["path"] for w in worktrees if w["id"] == tree))

    def texts(self, chat):
        return [message["text"] for message in self.get(f"/chats/{chat}/messages")["messages"]]

    def converse(self, chat, text, **more):
        """Send over the API, and wait for the turn to end."""
        message = self.post(f"/chats/{chat}/messages", text=text, **more)["id"]
        wait_until(lambda: self.get(f"/messages/{message}")["state"] == "delivered", "delivery")
        wait_until(lambda: self.get(f"/chats/{chat}")["status"] != "working", "the turn's end")
