"""Chromium and Firefox, and the shell as a person works it."""

import os
import re
import shutil
import tempfile
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE = 30_000  # ms; only a failing test waits this long
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
QUIET = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
# Besides Playwright's own, which turn off updates, telemetry and the like.
FIREFOX_PREFERENCES = {
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    # Over WebDriver BiDi, Playwright cannot emulate these.
    "ui.prefersReducedMotion": 1,
    "ui.primaryPointerCapabilities": 6,  # a mouse: fine, and able to hover
    "ui.allPointerCapabilities": 6,
    # Or a click would not reach a frame of another site, such as a preview.
    "fission.webContentIsolationStrategy": 0,
    "dom.ipc.processPrelaunch.enabled": False,  # spare processes, started after each test
}
# What Chromium itself prints for a refusal or a server that is down. The page handles those.
NETWORK_NOISE = re.compile(
    r"Failed to load resource: (net::|.* status of (401|404|409|413|422|429|503))"
    r"|WebSocket connection to .* failed"
)
# A preview sets this cookie beside a partitioned one, and needs only one of them to be kept.
SPARE_COOKIE_REFUSED = "Cookie “orca_preview” has been rejected"

expect.set_options(timeout=PATIENCE)


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        # The first takes far less CPU time. With neither, Playwright uses its own.
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, *flags])


@contextmanager
def firefox():
    """The stock Firefox, driven over WebDriver BiDi, with a fresh home and profile."""
    # With neither, Playwright looks where Firefox is usually installed, and fails if it is not.
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=program,
            firefox_user_prefs=FIREFOX_PREFERENCES,
            # Without the last, a release ignores the preference for its settings server.
            env={"PATH": os.environ["PATH"], "HOME": home, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
        )


class Shell:
    """One tab. Closing it fails on any script error, console error or CSP violation."""

    def __init__(self, page):
        self.page = page
        self.faults = []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", self._thrown)
        page.on("console", self._heard)
        self.log = page.get_by_role("log")
        self.composer = page.get_by_role("textbox", name="Message")
        self.sidebar = page.get_by_role("navigation")
        self.dialog = page.get_by_role("dialog")

    @classmethod
    def open(cls, browser, link, prepare=None, **options):
        """`prepare` gets the page before anything is loaded, to set up routes or scripts."""
        options.setdefault("viewport", {"width": 1440, "height": 900})
        options.setdefault("reduced_motion", "reduce")  # a spinner drawn in software takes a core
        shell = cls(browser.new_context(**options).new_page())
        if prepare:
            prepare(shell.page)
        shell.page.goto(link)
        return shell

    def another_tab(self):
        shell = Shell(self.page.context.new_page())
        shell.faults = self.faults
        shell.page.goto(self.page.url)
        return shell

    def close(self):
        self.page.context.close()
        assert not self.faults, self.faults

    def _thrown(self, error):
        if SPARE_COOKIE_REFUSED not in error.message:
            self.faults.append(error.stack or error.message)

    def _heard(self, message):
        if message.type == "error" and not NETWORK_NOISE.search(message.text):
            self.faults.append(message.text)

    @property
    def chat_id(self):
        return self.page.locator("#view").get_attribute("data-chat")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def settled(self):
        expect(self.page.locator("body")).not_to_have_attribute("data-moving", "")

    def add_first_repository(self, path):
        self.page.get_by_label("Folder").fill(str(path))
        self.button("Add").click()
        expect(self.composer).to_be_visible()

    def make_worktree(self, name):
        self.page.get_by_role("button", name="New worktree in").first.click()
        self.dialog.get_by_label("Name").fill(name)
        self.button("Create").click()
        expect(self.dialog).to_be_hidden()
        self.settled()

    def send(self, text):
        self.composer.fill(text)
        self.composer.press("Enter")

    def start_chat(self, text, mode="Ask first"):
        """The mode is always chosen, since an earlier test's may be remembered."""
        self.page.get_by_label("Permission mode").select_option(label=mode)
        self.composer.fill(text)
        self.submit_and_open()

    def submit_and_open(self):
        on_board = self.page.locator("#view").get_attribute("data-new-chat") == ""
        self.composer.press("Enter")
        if on_board:
            self.page.get_by_role("link", name="Open the chat").click()
        expect(self.log).to_be_visible()

    def go_to_chat(self, title):
        self.sidebar.locator("a.chat", has_text=title).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def run_in_palette(self, typed):
        self.page.keyboard.press("Control+k")
        self.page.keyboard.type(typed)
        self.page.keyboard.press("Enter")

    def open_panel(self, name):
        """By its tab, which the header's button brings into sight."""
        if self.page.locator("#side").is_hidden():
            self.page.locator(".until-side button:visible").click()
        self.page.get_by_role("tab", name=name, exact=True).click()
        return self.page.get_by_role("tabpanel", name=name, exact=True)

    def glance_at_dialog(self, command, saying):
        self.run_in_palette(command)
        expect(self.page.locator("#dialog[open]")).to_contain_text(saying)
        self.page.keyboard.press("Escape")
        expect(self.dialog).to_be_hidden()

    def wait_for_answer(self, text):
        expect(self.log.locator(".answer").last).to_contain_text(text)
        self.wait_for_status("idle")

    def wait_for_status(self, status):
        expect(self.page.locator("#chat-status")).to_have_attribute("data-status", status)
