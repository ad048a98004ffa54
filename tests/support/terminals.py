"""A terminal in the dock, as a user works it."""

import re

from playwright.sync_api import expect

PROMPT = re.compile(r"[$#%]\s")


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
        if self.page.context.browser.browser_type.name == "firefox":
            self.page.keyboard.type(line)  # there Playwright only imitates an insertion
        else:
            self.page.keyboard.insert_text(line)
        self.page.keyboard.press("Enter")

    def shows(self, text):
        expect(self.screen).to_contain_text(text)

    def point_at(self, text):
        """The middle of the last run of one colour that holds the text."""
        box = self.screen.locator("span", has_text=text).last.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
