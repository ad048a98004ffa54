"""Chats that a module's tests share, since starting an agent is most of what a test costs."""

from functools import cache

from playwright.sync_api import expect

from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.product import wait_until


@cache
def _shared(site, title):
    return site.new_chat(title)


class Chat:
    """It tells only of what has happened since this object was made."""

    def __init__(self, site, title):
        self.site, self.title = site, title
        self.id = _shared(site, title)
        self.path = f"/chats/{self.id}"
        if site.get(self.path)["status"] != "idle":  # as a test that failed may have left it
            site.post(f"{self.path}/stop")
        self.wait_until_quiet()
        self._earlier = len(site.texts(self.id))

    def sent(self):
        return self.site.texts(self.id)[self._earlier :]

    def items(self):
        return self.site.get(f"{self.path}/items")["items"]

    def wait_until_quiet(self):
        def quiet():
            chat = self.site.get(self.path)
            return chat["status"] != "working" and not chat["queued"]

        wait_until(quiet, f"{self.title} to be quiet")

    def begin_turn(self, prompt):
        """Its answer stands at "Begun" until the returned pause is released."""
        pause = Pause()
        self.site.parts[prompt] = steps(Text("Begun", pause, " and ended."))
        self.site.post(f"{self.path}/messages", text=prompt)
        wait_until(pause.reached.is_set, "the turn to begin")
        return pause

    def click(self, shell):
        shell.page.locator(f"#chat-{self.id}").click()

    def expect_on(self, shell):
        expect(shell.page.locator("#view")).to_have_attribute("data-chat", self.id)

    def visit(self, shell):
        self.click(shell)
        self.expect_on(shell)
