"""A terminal in the dock, as a user works it."""

import re

from playwright.sync_api import expect

PROMPT = re.compile(r"[$#%]\s")
CELL_WIDTH = (
    "row => row.firstChild.getBoundingClientRect().width / row.firstChild.textContent.length"
)


class ShownTerminal:
    """Whichever one's tab is selected."""

    def __init__(self, shell):
        self.page = shell.page
        self.dock = shell.page.locator("#terminals")
        self.frame = self.dock.frame_locator("iframe:visible")
        self.screen = self.frame.locator(".xterm-rows")
        self.notice = self.frame.get_by_role("status")

    @classmethod
    def open(cls, shell):
        shell.page.locator("#terminal-button").click()
        return cls(shell).ready()

    def ready(self):
        expect(self.screen).to_contain_text(PROMPT)
        expect(self.frame.get_by_label("Terminal input")).to_be_focused()
        return self

    def run(self, line):
        self.page.keyboard.insert_text(line)
        self.page.keyboard.press("Enter")

    def shows(self, text):
        expect(self.screen).to_contain_text(text)

    def point_at(self, text):
        """The middle of that text, which must be on one row."""
        row = self.screen.locator("> div", has_text=text).last
        start = row.inner_text().replace("\xa0", " ").index(text)
        first, cell = row.bounding_box(), row.evaluate(CELL_WIDTH)
        return first["x"] + (start + len(text) / 2) * cell, first["y"] + first["height"] / 2
