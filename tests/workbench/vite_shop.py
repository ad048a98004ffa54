"""A day's work on a real Vite project, without leaving Orca's page."""

import shlex
from pathlib import Path

import playwright
from playwright.sync_api import expect

from tests.browser.test_files import Files
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.races import until
from tests.support.terminals import ShownTerminal
from tests.workbench.isolation import assert_page_is_confined

NODE = shlex.quote(f"{playwright.__path__[0]}/driver/node")
VITE = shlex.quote(str(Path(__file__).parents[2] / ".ci/vite/node_modules/vite/bin/vite.js"))

FILES = {
    ".gitignore": "node_modules\n",
    "package.json": '{"name": "shop", "private": true, "type": "module"}\n',
    "index.html": """<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>Shop</title></head>
<body>
  <h1>Your order</h1>
  <input aria-label="Note">
  <button class="pay"></button>
  <script type="module" src="/src/main.js"></script>
</body>
</html>
""",
    "src/main.js": """import { pay } from "./words.js";

const draw = (words) => (document.querySelector(".pay").textContent = words);
draw(pay);
import.meta.hot?.accept("./words.js", (words) => draw(words.pay));
""",
    "src/words.js": """// What the checkout says.
export const pay = "Pay";
""",
    "words.test.js": """import assert from "node:assert";
import test from "node:test";
import { pay } from "./src/words.js";

test("the button names the currency", () => assert.equal(pay, "Pay 90.50 euros"));
""",
}


def pick(shell, selector):
    shell.button("Pick an element").click()
    page = shell.page.frame_locator("#preview iframe")
    page.locator("html[data-orca-picking]").wait_for()
    page.locator(selector).click()


def work_in_two_worktrees(site, shell):
    """`site` has a repository of `FILES`, and `shell` is signed in to it."""
    dev = {"run_commands": {"dev": f"{NODE} {VITE} --port $PORT --strictPort"}}
    site.product.api.patch(f"/repos/{site.repository_id}", json=dev).raise_for_status()
    chats = [site.new_chat(title, permission_mode="edits") for title in ("Totals", "Bystander")]
    tabs, logged = [shell, shell.another_tab()], []
    shell.page.on("console", lambda message: logged.append(message.text))
    for tab, chat in zip(tabs, chats, strict=True):
        tab.page.goto(f"{site.product.url}/chats/{chat}")
        if tab is shell:  # the other finds it as it was left
            tab.open_panel("Preview")
        tab.button("Start dev").click()
    ours, theirs = (tab.page.frame_locator("#preview iframe") for tab in tabs)
    for page in (ours, theirs):
        expect(page.locator(".pay")).to_have_text("Pay")
    until(shell.page, lambda: "[vite] connected." in logged, "the socket for hot reload")
    ours.get_by_label("Note").fill("Ring twice")

    file = str(site.folder_of(chats[0]) / "src/words.js")
    site.model.script = steps(
        ToolUse("Read", {"file_path": file}),
        ToolUse("Edit", {"file_path": file, "old_string": '"Pay"', "new_string": '"Pay 90.50"'}),
        Text("It shows the total."),
    )
    shell.send("Show the total")
    expect(ours.locator(".pay")).to_have_text("Pay 90.50")
    expect(ours.get_by_label("Note")).to_have_value("Ring twice")  # so the page did not reload
    expect(theirs.locator(".pay")).to_have_text("Pay")
    shell.wait_for_answer("It shows the total.")

    pick(shell, ".pay")
    shell.page.get_by_label("Comment on the element").fill("Name the currency too.")
    shell.page.keyboard.press("Enter")
    expect(shell.page.locator("#composer .chip")).to_contain_text("button.payName the currency")
    site.model.script = steps(Text("The words are in `src/words.js:2`."))
    shell.button("Send").click()
    shell.wait_for_answer("The words are in")
    told = site.model.requests[-1].last_user_text
    for fact in ("Address: http://localhost:", "Selector: button.pay", "Name the currency too."):
        assert fact in told
    assert '<button class="pay">Pay 90.50</button>' in told

    shell.log.get_by_role("link", name="src/words.js:2").click()
    files = Files(shell)
    files.is_at("src/words.js", 2)
    expect(files.panel.locator(".ace_text-input")).to_be_focused()
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        shell.page.keyboard.press(key)
    files.type(" euros")
    shell.page.keyboard.press("ControlOrMeta+s")
    files.saved()
    panel = shell.open_panel("Preview")
    expect(ours.locator(".pay")).to_have_text("Pay 90.50 euros")
    expect(theirs.locator(".pay")).to_have_text("Pay")

    shell.page.locator("#terminal-button").click()
    terminal = ShownTerminal(shell)
    terminal.shows("hmr update")  # the service's log
    shell.button("New terminal").click()
    terminal.ready().run(f"{NODE} --test; echo exit=$?")
    terminal.shows("exit=0")
    terminal.shows("pass 1")

    other_way_in = tabs[1].page.locator("#preview .own-tab").get_attribute("href")
    tabs[1].page.close()
    assert_page_is_confined(shell, panel, other_way_in)

    shell.page.goto("about:blank")
    for chat in chats:  # which ends their services and terminals
        worktree = f"/worktrees/{site.get(f'/chats/{chat}')['worktree']}"
        site.product.api.delete(worktree, params={"force": True}).raise_for_status()
