"""The docs' pictures, staged by using the demo as a person would."""

from playwright.sync_api import expect

from tests.support.browser import Shell, chromium
from tests.support.terminals import ShownTerminal


def of_the_board(product, file):
    """It goes on to land all that is ready, which the agents must mend on the way."""
    with chromium() as browser:
        shell = Shell.open(browser, product.link, device_scale_factor=1.5)
        page = shell.page
        page.set_viewport_size({"width": 1520, "height": 960})
        for group, rows in {"needs_you": 2, "working": 1, "ready": 4}.items():
            expect(page.locator(f"#group-{group} .work")).to_have_count(rows, timeout=120_000)
        expect(page.locator(".forecast", has_text="CHANGES.md")).to_have_count(2)
        expect(page.locator("#group-ready .note", has_text="1 commit behind")).to_have_count(4)
        page.get_by_label("Select all: Ready").check()
        page.mouse.move(0, 0)
        page.screenshot(path=file)
        shell.button("Land 4 on main").click()
        shell.dialog.locator("button.primary").click()
        expect(page.locator("#group-landed .work")).to_have_count(5, timeout=240_000)
        shell.button("Remove all that has landed").click()
        shell.button("Remove").click()
        expect(shell.dialog).to_contain_text("Removed 5 worktrees.", timeout=120_000)
        shell.close()


def of_the_shell(product, file, workbench_file):
    with chromium() as browser:
        shell = Shell.open(browser, product.link, device_scale_factor=1.5)
        shell.page.set_viewport_size({"width": 1520, "height": 880})

        shell.start_chat("A storage question")
        expect(shell.log).to_contain_text("Needs an answer")
        shell.make_worktree("flaky-checkout")
        shell.start_chat("Find the slow test")
        shell.button("Allow").click()
        shell.make_worktree("rate-limit-login")
        shell.start_chat("Rate-limit sign-in", mode="Accept edits")
        shell.button("Allow").click()
        shell.wait_for_answer("casefold")
        of_the_workbench(shell, workbench_file)
        shell.send("Now run the slow tests")
        expect(shell.button("Allow")).to_be_visible()
        shell.send("Also log each lockout.")
        expect(shell.page.get_by_text("Queued")).to_be_visible()
        expect(shell.page.locator("#view > header")).to_contain_text("+17")
        shell.page.locator("header").get_by_role("button", name="Changes").click()
        shell.page.locator("#changes .line.add button").nth(3).click()
        shell.page.keyboard.type("Read this from the settings.")
        expect(shell.page.locator("#changes .lines")).to_have_count(2)
        shell.page.mouse.move(0, 0)
        shell.page.screenshot(path=file)
        shell.close()


def of_the_workbench(shell, file):
    shell.log.locator(".answer").get_by_role("link", name="accounts/throttle.py").click()
    expect(shell.page.locator("#files .ace_text-input")).to_be_focused()
    expect(shell.page.locator("#files .ace_keyword").first).to_be_attached()
    terminal = ShownTerminal.open(shell)
    terminal.run(r"PS1='\[\e[36m\]\W\[\e[m\] $ '; clear; git status --short; python3 check.py")
    terminal.shows("waits:")
    shell.page.mouse.move(0, 0)
    shell.page.screenshot(path=file)
    shell.button("Hide the terminals").click()
    shell.button("Close the panel").click()


def of_a_task(product, chat, file):
    with chromium() as browser:
        shell = Shell.open(browser, f"{product.link}&next=/chats/{chat}", device_scale_factor=1.5)
        shell.page.set_viewport_size({"width": 1520, "height": 880})
        shell.button("Approve plan").click(timeout=120_000)
        dock = shell.page.locator("#task-dock")
        expect(dock).to_have_attribute("data-phase", "complete", timeout=120_000)
        shell.wait_for_status("idle")
        shell.open_panel("Task")
        sent_back = shell.log.locator(".review.warn-edge", has_text="as typed")
        sent_back.evaluate("card => card.scrollIntoView({ block: 'center' })")
        expect(shell.page.locator("#task")).to_contain_text("The limit is documented")
        shell.page.mouse.move(0, 0)
        shell.page.screenshot(path=file)
        shell.close()
