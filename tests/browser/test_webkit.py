"""The main job in WebKitGTK, which has Safari's engine."""

import sys

import pytest
from selenium.webdriver import Keys

from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings
from tests.support.repositories import git, make_repository
from tests.support.webkit import webkit

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="WebKitGTK is driven only on Linux"),
    pytest.mark.filterwarnings("ignore:setting remote_server_addr"),  # from Selenium to itself
]

COMPOSER = "textarea[aria-label=Message]"
SPINNING = "return [...document.querySelectorAll('.tick')].filter((e) => e.getAnimations().length)"


def test_a_repository_is_added_and_a_change_is_asked_for_allowed_seen_and_landed(tmp_path):
    repository = make_repository(tmp_path / "my shop", {"greeting.txt": "Hello\n"})
    midway = Pause()
    script = steps(
        ToolUse("Read", {"file_path": "greeting.txt"}),
        ToolUse("Edit", {"file_path": "greeting.txt", "old_string": "Hello", "new_string": "Ahoy"}),
        Text("The greeting ", midway, "is changed."),
    )
    with (
        ScriptedModel(script) as model,
        Product(tmp_path, claude_settings(tmp_path, model)) as product,
        webkit() as window,
    ):
        window.open(product.link)
        window.resize(500)
        window.see(".drawer-button")
        window.resize(1440)
        window.type("[name=path]", str(repository))
        window.click("button", "Add")
        window.type(COMPOSER, "Change the greeting")
        window.see_typed(COMPOSER, "Change the greeting")
        window.reload()
        window.see_typed(COMPOSER, "Change the greeting")
        window.type(COMPOSER, Keys.ENTER)
        window.click("[data-progress] a", "Open the chat")

        window.see(".request .diff .add", "Ahoy")
        window.click("[role=log] button[value=allow]")
        window.see(".answer", "The greeting")
        midway.release()
        window.see(".answer", "The greeting is changed.")
        window.see("body:has(#chat-status[data-status=idle])")
        assert window.driver.execute_script(SPINNING) == []
        assert model.requests[-1].user_texts == ["Change the greeting"]

        window.click("header [data-side=changes]")
        window.see("#changes .line.add code", "Ahoy")
        assert (repository / "greeting.txt").read_text() == "Hello\n"
        window.click("button", "Land…")
        window.click("dialog button", "Land")
        window.see("dialog button", "Remove the worktree…")
        assert (repository / "greeting.txt").read_text() == "Ahoy\n"
        assert git(repository, "status", "--porcelain") == ""
