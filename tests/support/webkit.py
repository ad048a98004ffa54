"""WebKitGTK, which has Safari's engine. Playwright drives only its own build, so Selenium does."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import TimeoutException, WebDriverException
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browser import PATIENCE

# WebDriver shows no console, and can run this only once a page has loaded.
LISTEN_FOR_FAULTS = """
  window.faults = [];
  const note = (fault) => faults.push(String(fault));
  addEventListener("error", (event) => note(event.message));
  addEventListener("unhandledrejection", (event) => note(event.reason));
  addEventListener("securitypolicyviolation", (event) => note(`Blocked ${event.blockedURI}`));
  console.error = note;"""
# The driver's own ways to tell an element's text, and whether it is shown, throw on some pages.
USABLE = """return [...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility({ visibilityProperty: true }) && !each.disabled)
  .map((each) => [each, each.innerText.trim()])"""
IS_NEWLY_LOADED = "return !window.faults && document.readyState === 'complete'"


@contextmanager
def _screen():
    """WebKitGTK has no headless mode. Gives the name of an X display that nobody sees."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "unix", "-screen", "0", "1600x1100x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextmanager
def webkit():
    """A window with a fresh home. Leaving fails on any script error or CSP violation."""
    program = shutil.which("WebKitWebDriver")
    assert program, "This test needs WebKitWebDriver on PATH. Install webkit2gtk-driver."
    with tempfile.TemporaryDirectory() as home, _screen() as display:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "DISPLAY": display,
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",  # with no GPU, it takes a core
        }
        service = webdriver.WebKitGTKService(program, env=environment)
        with webdriver.WebKitGTK(service=service) as driver:
            window = Window(driver)
            yield window
            window.check_for_faults()


class Window:
    """Each step waits until it can be taken, since the page may replace an element at any time."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, link):
        """The driver may answer while the page before is still there."""
        self.driver.get(link)
        self._until(lambda driver: driver.execute_script(IS_NEWLY_LOADED), link)
        self.driver.execute_script(LISTEN_FOR_FAULTS)

    def reload(self):
        self.check_for_faults()
        self.open(self.driver.current_url)

    def check_for_faults(self):
        faults = self.driver.execute_script("return faults")
        assert not faults, faults

    def resize(self, width):
        """With no window manager, a request for a size is sometimes lost."""

        def attempt(driver):
            driver.set_window_size(width + 1, 950)
            driver.set_window_size(width, 950)
            return driver.execute_script("return innerWidth") == width

        self._until(attempt, f"a width of {width}")

    def see_typed(self, selector, text):
        field = self.see(selector)
        self._until(lambda _: field.get_property("value") == text, f"“{text}” in {selector}")

    def see(self, selector, text=""):
        return self._act(selector, lambda element: None, lambda shown: text in shown)

    def click(self, selector, text=None):
        self._act(selector, lambda element: element.click(), lambda shown: text in (None, shown))

    def type(self, selector, *keys):
        self._act(selector, lambda element: element.send_keys(*keys), lambda shown: True)

    def _act(self, selector, action, fits):
        def attempt(driver):
            for element, text in driver.execute_script(USABLE, selector):
                if fits(text):
                    action(element)
                    return element
            return None

        return self._until(attempt, selector)

    def _until(self, attempt, what):
        wait = WebDriverWait(self.driver, PATIENCE / 1000, 0.2, [WebDriverException])
        try:
            return wait.until(attempt)
        except TimeoutException:
            shown = self.driver.execute_script("return document.body.innerText")
            pytest.fail(f"Gave up waiting for {what}. The page shows:\n{shown}")
