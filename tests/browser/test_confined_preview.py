"""A real Vite project in its worktree's sandbox, in the preview and at its own port."""

import shutil
from pathlib import Path

import httpx
import playwright
from playwright.sync_api import expect

from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.races import until
from tests.support.repositories import commit
from tests.support.terminals import ShownTerminal
from tests.workbench.vite_shop import FILES

PACKAGES = Path(__file__).parents[2] / ".ci/vite/node_modules"


def answer_at(port):
    try:
        return httpx.get(f"http://localhost:{port}/src/words.js", trust_env=False).text
    except httpx.TransportError:
        return ""


def test_a_confined_dev_server_reloads_what_the_sandboxed_agent_writes(site, open_shell):
    commit(site.repository, FILES)
    vite = "node_modules/node node_modules/vite/bin/vite.js --port $PORT --strictPort"
    commands = {"run_commands": {"dev": f"[ ! -e {site.repository}/index.html ]; {vite}"}}
    site.product.api.patch(f"/repos/{site.repository_id}", json=commands).raise_for_status()
    chat = site.new_chat("Totals", permission_mode="sandbox")
    folder, worktree = site.folder_of(chat), f"/worktrees/{site.get(f'/chats/{chat}')['worktree']}"
    shutil.copytree(PACKAGES, folder / "node_modules", symlinks=True)
    shutil.copy(f"{playwright.__path__[0]}/driver/node", folder / "node_modules")

    shell, logged = open_shell(), []
    shell.page.on("console", lambda message: logged.append(message.text))
    shell.page.goto(f"{site.product.url}/chats/{chat}")
    shell.open_panel("Preview")
    shell.button("Start dev").click()
    page = shell.page.frame_locator("#preview iframe")
    expect(page.locator(".pay")).to_have_text("Pay")
    until(shell.page, lambda: "[vite] connected." in logged, "the socket for hot reload")
    page.get_by_label("Note").fill("Ring twice")

    edit = ToolUse("Bash", {"command": 'sed -i \'s/"Pay"/"Pay 90.50"/\' src/words.js'})
    site.model.script = steps(edit, Text("It shows the total."))
    shell.send("Show the total")
    expect(page.locator(".pay")).to_have_text("Pay 90.50")
    expect(page.get_by_label("Note")).to_have_value("Ring twice")  # so the page did not reload
    shell.wait_for_answer("It shows the total.")
    [service] = site.get(f"{worktree}/services")["services"]
    wait_until(lambda: "Pay 90.50" in answer_at(service["port"]), "the mirror")

    shell.page.locator("#terminal-button").click()
    terminal = ShownTerminal(shell)
    terminal.shows("hmr update")
    shell.button("New terminal").click()
    terminal.ready()
    expect(terminal.dock.locator(".terminal-tab .pill")).to_have_text(["sandbox", "unsandboxed"])

    shell.page.goto("about:blank")
    site.product.api.delete(worktree, params={"force": True}).raise_for_status()
