"""The shell in either theme, on a phone, over plain HTTP, and with assistive technology."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.demo import story
from tests.support.model_api.model_script import HttpError, Text, Thinking, ToolUse, steps
from tests.support.races import refuse

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
# What a page lacks when it is not served from localhost or over HTTPS.
INSECURE_CONTEXT = """
delete Crypto.prototype.randomUUID;
delete Crypto.prototype.subtle;
delete Navigator.prototype.clipboard;
delete window.Notification;
addEventListener("copy", () => (window.copied = getSelection().toString()));"""
WHITE, BLACK = "rgb(255, 255, 255)", "rgb(16, 20, 24)"


@pytest.fixture(scope="module")
def busy_chat(site):
    """One of everything that a transcript shows, ending in an open approval."""
    site.parts["everything"] = steps(
        [Thinking("Hm."), ToolUse("Bash", {"command": "ls missing"})],
        Text(
            story.SUMMARY, "\n- [x] one\n- [ ] two\n\n", "unbreakable" * 20, " https://example.com"
        ),
    )
    site.parts["fail"] = steps(HttpError(503, "Down"))
    site.parts["ask"] = story.question
    site.parts["edit"] = steps(ToolUse("Write", {"file_path": "a.py", "content": story.THROTTLE}))
    site.converse(site.new_chat("A question"), "ask")
    chat = site.new_chat("Everything")
    for text in ("everything", "fail", "edit"):
        site.converse(chat, text)
    site.post(f"/chats/{chat}/messages", text="queued")
    return chat


def serious_faults(shell):
    violations = Axe().run(shell.page).response["violations"]
    return [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(theme, site, busy_chat, open_shell):
    shell = open_shell(busy_chat, color_scheme=theme)
    shell.log.locator(".fold > summary").first.click()
    (site.folder_of(busy_chat) / "README.md").write_text("# Hello there\n")
    shell.page.locator("header").get_by_role("button", name="Changes").click()
    shell.page.locator("#changes .line button").first.click()
    assert not serious_faults(shell)
    shell.go_to_chat("A question")
    assert not serious_faults(shell)
    shell.composer.press_sequentially("/c")
    expect(shell.page.get_by_role("option", name="/clear")).to_be_visible()
    assert not serious_faults(shell)
    shell.page.keyboard.press("Control+k")
    expect(shell.page.get_by_role("option", name="Settings")).to_be_visible()
    assert not serious_faults(shell)
    shell.page.get_by_role("option", name="Settings").click()
    assert not serious_faults(shell)
    shell.page.goto(shell.page.url.partition("/chats")[0])
    shell.button("+ Add repository").click()
    expect(shell.dialog).to_be_visible()
    assert not serious_faults(shell)
    shell.button("Cancel").click()
    assert not serious_faults(shell)


def test_the_theme_follows_the_system_until_it_is_chosen(open_shell):
    shell = open_shell(color_scheme="dark")
    body = shell.page.locator("body")
    expect(body).to_have_css("background-color", BLACK)
    shell.button("Settings").click()
    shell.page.get_by_label("Theme").select_option("light")
    shell.page.reload()
    expect(body).to_have_css("background-color", WHITE)
    shell.button("Settings").click()
    shell.button("Sign out").click()
    expect(shell.page.locator(".login main")).to_have_css("background-color", WHITE)


def test_on_a_phone_the_sidebar_is_a_drawer_and_every_control_is_in_reach(busy_chat, open_shell):
    shell = open_shell(**PHONE)
    expect(shell.sidebar).to_be_hidden()
    shell.button("Show chats").tap()
    shell.go_to_chat("Everything")
    expect(shell.sidebar).to_be_hidden()
    for name in ("Allow", "Deny", "Send now", "Stop", "Send"):
        expect(shell.button(name)).to_be_in_viewport(ratio=1)
    for name in ("Model", "Effort", "Permission mode"):
        expect(shell.page.get_by_label(name)).to_be_in_viewport(ratio=1)
    assert shell.log.evaluate("log => log.scrollWidth <= log.clientWidth")


def test_tab_reaches_an_approval(busy_chat, open_shell):
    shell = open_shell(busy_chat)
    expect(shell.composer).to_be_focused()
    reached = []
    for _ in range(8):
        shell.page.keyboard.press("Shift+Tab")
        reached.append(shell.page.evaluate("document.activeElement.textContent"))
    assert {"Withdraw", "Deny", "Allow"} <= set(reached)


FOCUSED = """() => {
  const focused = document.activeElement;
  const ring = (each) => getComputedStyle(each).outlineStyle !== "none";
  const isMarked = ring(focused) || focused.matches("textarea, .grip, body");
  const isSeen = focused.checkVisibility({ opacityProperty: true });
  return [focused.ariaLabel ?? focused.textContent.trim(), isMarked && isSeen];
}"""


def press_by_keyboard(shell, name, keys="Tab"):
    """Every stop on the way shows that it has the focus."""
    for _ in range(80):
        shell.page.keyboard.press(keys)
        words, is_marked = shell.page.evaluate(FOCUSED)
        assert is_marked, words
        if words.startswith(name):
            return shell.page.keyboard.press("Enter")
    raise AssertionError(f"{keys} never reaches {name}.")


def test_work_goes_from_a_prompt_to_its_landing_by_keyboard_alone(site, open_shell):
    site.parts["by keys"] = steps(ToolUse("Write", {"file_path": "k", "content": "1"}), Text("Ok."))
    shell = open_shell(site.new_chat())
    page, keys = shell.page, shell.page.keyboard
    expect(shell.composer).to_be_focused()
    keys.type("by keys\n")
    expect(shell.button("Allow")).to_be_enabled()
    press_by_keyboard(shell, "Allow", "Shift+Tab")
    shell.wait_for_answer("Ok.")
    expect(shell.composer).to_be_focused()

    press_by_keyboard(shell, "Chat menu", "Shift+Tab")
    press_by_keyboard(shell, "Rename")
    expect(shell.dialog.get_by_label("Title")).to_be_focused()
    keys.press("Escape")
    expect(shell.button("Chat menu")).to_be_focused()

    press_by_keyboard(shell, "Changes", "Shift+Tab")
    expect(shell.button("Commit…")).to_be_visible()
    press_by_keyboard(shell, "Commit…")
    expect(shell.dialog.get_by_label("Commit message")).to_be_focused()
    keys.type("By keys")
    keys.press("Control+Enter")
    expect(page.locator("#changes")).to_contain_text("1 commit to merge")
    expect(shell.button("Commit…")).to_be_focused()
    press_by_keyboard(shell, "Land…", "Shift+Tab")
    expect(shell.dialog.get_by_role("button", name="Land", exact=True)).to_be_visible()
    press_by_keyboard(shell, "Land")
    expect(shell.dialog).to_contain_text("Landed")
    expect(page.locator("#dialog:focus-within")).to_be_visible()
    keys.press("Escape")
    expect(page.locator("#side:focus-within")).to_be_visible()
    assert (site.repository / "k").exists()

    shell.run_in_palette("usage and budgets")
    expect(page.get_by_role("heading", name="Usage", exact=True)).to_be_focused()
    press_by_keyboard(shell, "Skip the sidebar", "Shift+Tab")
    expect(page.get_by_role("heading", name="Usage", exact=True)).to_be_focused()


def test_a_refusal_leaves_with_its_cause_and_a_toast_by_itself(site, open_shell):
    chat = site.new_chat()
    site.product.api.patch(f"/chats/{chat}", json={"archived": True}).raise_for_status()
    shell = open_shell(chat, lambda page: page.clock.install(), **PHONE)
    page, toast = shell.page, shell.page.locator("#toast")
    shell.composer.fill("Still there?")
    shell.button("Send").tap()
    expect(page.locator("#composer-error")).to_contain_text("This chat is archived")
    page.route("**/api/v1/chats/*", lambda route: refuse(route, "Not now."), times=1)
    shell.button("Restore").tap()
    expect(toast).to_contain_text("Not now.")
    header = page.locator("#view > header").bounding_box()
    assert toast.bounding_box()["y"] > header["y"] + header["height"]
    page.clock.run_for(8000)
    expect(toast).to_be_hidden()
    shell.button("Restore").press("Enter")  # a second tap so soon would be a double one
    expect(page.get_by_text("This chat is archived")).to_have_count(0)


def test_it_works_without_what_plain_http_lacks(site, open_shell):
    site.parts["snippet"] = steps(Text("```\ncopy me\n```"))
    shell = open_shell(prepare=lambda page: page.add_init_script(INSECURE_CONTEXT))
    shell.start_chat("snippet")
    shell.wait_for_answer("copy me")
    shell.button("Copy").click()
    assert shell.page.evaluate("copied").strip() == "copy me"
    shell.button("Settings").click()
    shell.page.get_by_label("Notify me").click()
    expect(shell.dialog.get_by_text("allows no notifications")).to_be_visible()


@pytest.mark.parametrize("on_board", [False, True])
def test_a_first_load_is_small_and_all_our_own(site, busy_chat, open_shell, on_board):
    responses, chat = [], None if on_board else busy_chat
    shell = open_shell(chat, lambda page: page.on("response", lambda r: responses.append(r)))
    expect(shell.composer).to_be_focused()
    assert all(response.url.startswith(site.product.url) for response in responses)
    scripts = [r for r in responses if r.request.resource_type == "script"]
    assert 50_000 < sum(len(script.body()) for script in scripts) < 250_000
