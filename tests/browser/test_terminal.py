import os
import re
import signal
import sys
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

from sessions_app.processes.tmux_screen import RESET
from tests.support.browser import Shell
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.races import until
from tests.support.repositories import make_repository
from tests.support.site import Site
from tests.support.terminals import PROMPT, ShownTerminal

FULL_SCREEN = """
import curses

def main(screen):
    curses.mousemask(curses.BUTTON1_PRESSED)
    curses.mouseinterval(0)
    curses.init_pair(1, curses.COLOR_WHITE, curses.COLOR_BLUE)
    seen = []
    while "q" not in seen:
        screen.erase()
        screen.box()
        screen.addstr(1, 2, "a full screen", curses.color_pair(1))
        screen.addstr(2, 2, f"keys: {' '.join(seen)}.")
        key = curses.keyname(max(screen.getch(), 0)).decode().removeprefix("KEY_")
        if key not in ("^@", "RESIZE", *seen):
            seen.append(key)

curses.wrapper(main)
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_full_screen_program_outlives_everything_but_serve(browser, tmp_path, ending):
    (tmp_path / "full.py").write_text(FULL_SCREEN)
    with ScriptedModel() as model, Product(tmp_path, claude_settings(tmp_path, model)) as product:
        site = Site(product, model, make_repository(tmp_path / "shop"))
        shell = Shell.open(browser, f"{product.link}&next=/chats/{site.new_chat()}")
        terminal, keyboard = ShownTerminal.open(shell), shell.page.keyboard
        terminal.run(f"(nohup setsid sleep 1000 &); seq 100; {sys.executable} {tmp_path}/full.py")
        terminal.shows("keys: .")
        keyboard.press("a")
        terminal.shows("keys: a.")
        if ending == signal.SIGTERM:
            live_through_a_reload_and_two_kills(terminal, product)
        tmux = [each for each in psutil.process_iter() if works_in(each, tmp_path / "data" / "run")]
        assert tmux
        product.stop(ending)
        wait_until(lambda: not product.survivors(), "the terminal's programs to end")
        wait_until(lambda: not any(works_in(each, tmp_path) for each in tmux), "tmux to end")
        expect(terminal.notice).to_contain_text("Reconnecting")
        if ending == signal.SIGKILL:
            product.start()
            expect(terminal.dock.locator("[data-terminal]")).to_have_count(0)
        shell.close()


def live_through_a_reload_and_two_kills(terminal, product):
    page, screens = terminal.page, []

    def note(frame):
        if isinstance(frame, bytes) and frame[1:].startswith(RESET):
            screens.append(frame)

    page.on("websocket", lambda socket: socket.on("framereceived", note))
    page.reload()
    terminal.shows("keys: a.")
    terminal.shows("┌──")
    expect(terminal.screen.get_by_text("a full screen")).to_have_class(re.compile("xterm-bg-4"))
    page.mouse.click(*terminal.point_at("a full screen"))
    terminal.shows("keys: a MOUSE.")
    keys = "keys: a MOUSE"
    for part, key in [("web", "Up"), ("worker", "Down")]:
        before = len(screens)
        os.kill(getattr(product.pids(), part), signal.SIGKILL)
        until(page, lambda: len(screens) > before, "the screen to be sent again")  # noqa: B023
        page.keyboard.press(f"Arrow{key}")
        terminal.shows(f"{(keys := f'{keys} {key.upper()}')}.")
    page.keyboard.press("q")
    expect(terminal.screen).not_to_contain_text("a full screen")
    terminal.shows("99100")
    for _ in range(4):
        page.keyboard.press("Shift+PageUp")
    terminal.shows("seq 100")


def works_in(process, folder):
    with suppress(psutil.Error):
        return process.cwd().startswith(str(folder))
    return False


def test_tabs_links_pasting_and_the_selection(site, shell):
    terminal, page = ShownTerminal.open(shell), shell.page
    tabs = terminal.dock.locator("[data-select]")
    terminal.run(r"""printf '\033[6n\033[cask%s' ed; read -r got; echo "[${got//[^Rc]}]" """)
    terminal.shows("asked")
    page.keyboard.press("Enter")
    terminal.shows("[Rc]")  # each question had one answer

    page.keyboard.insert_text("clear; echo 日本語 \\@notes $((6*7))nd")  # as an input method does
    page.keyboard.press("Control+k")  # the shell's key, and not the palette's
    page.keyboard.press("Enter")
    terminal.shows("日本語 @notes 42nd")
    page.mouse.click(*terminal.point_at("notes"), click_count=3)
    shell.composer.fill("Why?")
    shell.button("Send selection to the chat").click()
    expect(shell.composer).to_have_value(re.compile(r"Why\?\n```\n日本語 \\@notes 42nd\n```\n"))

    shell.button("New terminal").click()
    expect(tabs).to_have_count(2)
    expect(tabs.last).to_have_attribute("aria-pressed", "true")
    terminal.ready()
    paste = """(field, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    field = terminal.frame.get_by_label("Terminal input")
    field.evaluate(paste, "x" * 1_000_001)
    expect(terminal.notice).to_contain_text("up to 1 MB")
    field.evaluate(paste, "clear\r\necho 語語語語語語語語語語 README.md:$((1))")
    page.keyboard.press("Enter")
    terminal.shows("語 README.md:1")
    page.mouse.move(*(link := terminal.point_at("README.md")))
    expect(terminal.frame.locator(".xterm-cursor-pointer")).to_be_visible()
    page.mouse.click(*link)
    expect(page.locator("#files .ace_content")).to_contain_text("Hello")
    expect(page.locator("#files .ace_text-input")).to_be_focused()

    tabs.last.click()
    terminal.run("yes")
    terminal.shows("yyyy")
    page.keyboard.press("Control+c")
    terminal.run("exit")
    expect(tabs).to_have_count(1)
    terminal.ready().shows("42nd")
    page.keyboard.press("Control+`")
    expect(terminal.dock).to_be_hidden()
    expect(shell.composer).to_be_focused()
    page.keyboard.press("Control+`")
    terminal.ready()
    terminal.dock.get_by_role("button", name="Close").click()
    expect(terminal.dock).to_be_hidden()


@pytest.mark.firefox
def test_no_key_is_lost_as_it_opens_and_places_count_from_its_folder(site, shell):
    terminal, page, held = ShownTerminal(shell), shell.page, []
    folder = site.folder_of(shell.chat_id)
    (folder / "app/deep").mkdir(parents=True)
    (folder / "app/README.md").write_text("Inner\n")
    (folder / "app/deep/leaf").touch()
    page.route("**/panels/side.js", lambda route: held.append(route))
    expect(shell.composer).to_be_focused()
    page.keyboard.press("Control+`")
    page.keyboard.type("never")
    page.keyboard.press("Control+c")
    page.keyboard.type("cd app; echo $((6*7))nd\n")
    until(page, lambda: held, "the script to be asked for")
    held[0].continue_()
    terminal.ready().shows("42nd")
    assert site.texts(shell.chat_id) == []

    shell.open_panel("Files")  # now, or the terminal would change its size under the pointer
    for printed, shown in [("README.md:1", "Inner"), ("../app/deep/", "leaf")]:
        terminal.dock.locator("iframe").click()
        terminal.run(rf"clear; printf '\033[31m%s\033[m\n' {printed}")
        expect(terminal.screen.locator(".xterm-fg-1")).to_have_text(printed)
        terminal.ready()
        page.mouse.move(*(link := terminal.point_at(printed)))
        expect(terminal.frame.locator(".xterm-cursor-pointer")).to_be_visible()
        page.mouse.click(*link)
        expect(page.locator("#files").get_by_text(shown, exact=True)).to_be_visible()


def test_a_frame_that_failed_loads_again_and_typing_takes_the_size_back(site, shell):
    terminal, page, failed = ShownTerminal(shell), shell.page, []
    frames = re.compile(r":\d+/terminals/[\w-]+$")
    page.route(frames, lambda route: route.continue_() if failed else failed.append(route.abort()))
    shell.button("Terminal").click()
    expect(terminal.screen).to_contain_text(PROMPT)
    terminal.dock.locator("iframe").click()
    terminal.run("echo $((6*7))nd")
    terminal.shows("42nd")
    rows = terminal.screen.locator("> div")
    own = rows.count()
    small = page.context.new_page()
    small.set_viewport_size({"width": 390, "height": 150})
    small.goto(terminal.dock.locator("iframe").evaluate("frame => frame.src"))
    expect(rows).not_to_have_count(own)
    small.close()
    page.keyboard.press("Enter")
    expect(rows).to_have_count(own)


def test_a_phone_has_the_missing_keys(site, open_shell):
    phone = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
    terminal = ShownTerminal.open(open_shell(site.new_chat(), **phone))
    terminal.run("seq 100; echo $((6*7))nd; cat -vT")
    terminal.shows("42nd")
    for key in ("Esc", "Tab", "Up", "Ctrl"):
        terminal.frame.get_by_role("button", name=key).tap()
    terminal.page.keyboard.type("ab\n")
    terminal.shows("^[^I^[[A^Ab")
    terminal.frame.get_by_role("button", name="Select").tap()
    terminal.frame.locator("#plain").select_text()
    terminal.dock.get_by_role("button", name="Send selection").tap()
    expect(terminal.page.get_by_role("textbox", name="Message")).to_have_value(re.compile("1\n2\n"))
